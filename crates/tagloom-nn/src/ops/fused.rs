//! Joins kernels that work on slices to candle's graph.
//!
//! An operation reads its inputs with [`values`] and computes its output at once. It then wraps that output,
//! and a closure for the backward pass, in a [`Fused`] node.

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::sync::{Mutex, RwLockReadGuard};

use candle_core::backprop::GradStore;
use candle_core::{
    CpuStorage, CustomOp1, CustomOp2, Device, Error, InplaceOp1, Layout, Result, Shape, Storage, Tensor, bail,
};

/// A row-major matrix on the CPU.
pub fn matrix(values: Vec<f32>, [rows, columns]: [usize; 2]) -> Result<Tensor> {
    if values.len() != rows * columns {
        bail!("{} values do not make a matrix of {rows} by {columns}", values.len());
    }
    Tensor::from_vec(values, (rows, columns), &Device::Cpu)
}

/// A tensor's part of its storage, which stays locked for reading.
struct BorrowedValues<'a>(RwLockReadGuard<'a, Storage>, Range<usize>);

impl Deref for BorrowedValues<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        let Storage::Cpu(CpuStorage::F32(all)) = &*self.0 else { unreachable!("`values` checked it") };
        &all[self.1.clone()]
    }
}

/// The values of a contiguous `f32` tensor, without a copy.
pub fn values(tensor: &Tensor) -> Result<impl Deref<Target = [f32]>> {
    let (storage, layout) = tensor.storage_and_layout();
    match (&*storage, layout.contiguous_offsets()) {
        (Storage::Cpu(CpuStorage::F32(_)), Some((start, end))) => Ok(BorrowedValues(storage, start..end)),
        _ => bail!("a fused operation needs contiguous f32 values on the CPU"),
    }
}

/// A value that can be moved out once, although candle offers only a shared reference to it.
struct TakeOnce<T>(Mutex<Option<T>>);

impl<T> TakeOnce<T> {
    fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    fn take(&self) -> Result<T> {
        let value = self.0.lock().ok().and_then(|mut value| value.take());
        value.ok_or_else(|| Error::msg("a fused operation runs once in each direction"))
    }
}

/// Lets `kernel` overwrite the values of `tensor`, which must own all of its storage.
pub(crate) fn edit_in_place(tensor: &Tensor, kernel: impl FnOnce(&mut [f32])) -> Result<()> {
    struct Edit<F>(TakeOnce<F>);

    impl<F: FnOnce(&mut [f32])> InplaceOp1 for Edit<F> {
        fn name(&self) -> &'static str {
            "edit"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> Result<()> {
            let CpuStorage::F32(values) = storage else { bail!("only f32 values can be changed") };
            self.0.take().map(|kernel| kernel(values))
        }
    }
    tensor.inplace_op1(&Edit(TakeOnce::new(kernel)))
}

/// Maps the gradient of the output to that of each input. The gradient of an input that candle does not track
/// may be left empty.
type Backward<const N: usize> = Box<dyn FnOnce(&[f32]) -> Result<[Vec<f32>; N]> + Send>;

/// The node of an operation with `N` inputs, whose output has been computed.
pub(super) struct Fused<const N: usize> {
    name: &'static str,
    output: TakeOnce<Vec<f32>>,
    shape: [usize; 2],
    backward: TakeOnce<Backward<N>>,
}

impl<const N: usize> Fused<N> {
    pub(super) fn new(
        name: &'static str,
        output: Vec<f32>,
        shape: [usize; 2],
        backward: impl FnOnce(&[f32]) -> Result<[Vec<f32>; N]> + Send + 'static,
    ) -> Self {
        Self { name, output: TakeOnce::new(output), shape, backward: TakeOnce::new(Box::new(backward)) }
    }

    fn forward(&self) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(self.output.take()?), self.shape.as_slice().into()))
    }

    fn gradients(&self, grad_output: &Tensor) -> Result<[Vec<f32>; N]> {
        self.backward.take()?(&values(&grad_output.contiguous()?)?)
    }
}

thread_local! {
    /// Variables with their gradients, on the way from fused operations to [`backward`].
    static VARIABLE_GRADIENTS: RefCell<Vec<(Tensor, Tensor)>> = const { RefCell::new(Vec::new()) };
}

/// Use this in place of candle's `backward`. Candle adds each gradient to a new tensor of zeros, which for
/// the weights would be three more sweeps through memory. So fused operations pass the gradients of variables
/// around candle.
pub(crate) fn backward(loss: &Tensor) -> Result<GradStore> {
    // While a rayon thread waits for others, it may run the whole backward pass of another network. So the
    // gradients that an interrupted pass has collected are set aside, and put back afterwards.
    let earlier = VARIABLE_GRADIENTS.take();
    let store = loss.backward();
    let variable_gradients = VARIABLE_GRADIENTS.replace(earlier);
    let mut store = store?;
    for (variable, gradient) in variable_gradients {
        let total = store.remove(&variable).map_or(Ok(gradient.clone()), |other| other + gradient)?;
        store.insert(&variable, total);
    }
    Ok(store)
}

/// Returns the gradient of `input` for candle, unless candle does not track it, or it is a variable's and so
/// goes straight to [`backward`].
fn route_gradient(input: &Tensor, gradient: Vec<f32>) -> Result<Option<Tensor>> {
    let mut gradient = input.track_op().then(|| matrix(gradient, input.dims2()?.into())).transpose()?;
    if let Some(gradient) = gradient.take_if(|_| input.is_variable()) {
        VARIABLE_GRADIENTS.with_borrow_mut(|all| all.push((input.clone(), gradient)));
    }
    Ok(gradient)
}

impl CustomOp1 for Fused<1> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        self.forward()
    }

    fn bwd(&self, input: &Tensor, _: &Tensor, grad_output: &Tensor) -> Result<Option<Tensor>> {
        let [grad_input] = self.gradients(grad_output)?;
        route_gradient(input, grad_input)
    }
}

impl CustomOp2 for Fused<2> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        self.forward()
    }

    fn bwd(
        &self,
        first: &Tensor,
        second: &Tensor,
        _: &Tensor,
        grad_output: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let [grad_first, grad_second] = self.gradients(grad_output)?;
        Ok((route_gradient(first, grad_first)?, route_gradient(second, grad_second)?))
    }
}
