//! Joins kernels that work on slices to candle's graph.

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::sync::{Mutex, RwLockReadGuard};

use candle_core::backprop::GradStore;
use candle_core::{
    CpuStorage, CustomOp1, CustomOp2, Device, Error, InplaceOp1, Layout, Result, Shape, Storage, Tensor, bail,
};

/// A tensor of `values`.
pub fn matrix(values: Vec<f32>, [rows, columns]: [usize; 2]) -> Result<Tensor> {
    if values.len() != rows * columns {
        bail!("{} values do not make a matrix of {rows} by {columns}", values.len());
    }
    Tensor::from_vec(values, (rows, columns), &Device::Cpu)
}

struct Values<'a>(RwLockReadGuard<'a, Storage>, Range<usize>);

impl Deref for Values<'_> {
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
        (Storage::Cpu(CpuStorage::F32(_)), Some((start, end))) => Ok(Values(storage, start..end)),
        _ => bail!("a fused operation needs contiguous f32 values on the CPU"),
    }
}

/// What may be used once, where candle offers only a shared reference.
struct Once<T>(Mutex<Option<T>>);

impl<T> Once<T> {
    fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    fn take(&self) -> Result<T> {
        let value = self.0.lock().ok().and_then(|mut value| value.take());
        value.ok_or_else(|| Error::msg("a fused operation runs once in each direction"))
    }
}

/// Lets `kernel` overwrite the values of `tensor`, which must own all of its storage.
pub(crate) fn change(tensor: &Tensor, kernel: impl FnOnce(&mut [f32])) -> Result<()> {
    struct Change<F>(Once<F>);

    impl<F: FnOnce(&mut [f32])> InplaceOp1 for Change<F> {
        fn name(&self) -> &'static str {
            "change"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> Result<()> {
            let CpuStorage::F32(values) = storage else { bail!("only f32 values can be changed") };
            self.0.take().map(|kernel| kernel(values))
        }
    }
    tensor.inplace_op1(&Change(Once::new(kernel)))
}

/// From the gradient of the output to that of each input. It may leave empty one that candle does not track.
type Backward<const N: usize> = Box<dyn FnOnce(&[f32]) -> Result<[Vec<f32>; N]> + Send>;

/// The node of an operation with `N` inputs, whose output has been computed.
pub(super) struct Fused<const N: usize> {
    name: &'static str,
    output: Once<Vec<f32>>,
    shape: [usize; 2],
    backward: Once<Backward<N>>,
}

impl<const N: usize> Fused<N> {
    pub(super) fn new(
        name: &'static str,
        output: Vec<f32>,
        shape: [usize; 2],
        backward: impl FnOnce(&[f32]) -> Result<[Vec<f32>; N]> + Send + 'static,
    ) -> Self {
        Self { name, output: Once::new(output), shape, backward: Once::new(Box::new(backward)) }
    }

    fn forward(&self) -> Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(self.output.take()?), self.shape.as_slice().into()))
    }

    fn gradients(&self, of_output: &Tensor) -> Result<[Vec<f32>; N]> {
        self.backward.take()?(&values(&of_output.contiguous()?)?)
    }
}

thread_local! {
    /// Variables with their gradients, on the way from fused operations to [`backward`].
    static HANDED_OVER: RefCell<Vec<(Tensor, Tensor)>> = const { RefCell::new(Vec::new()) };
}

/// Use this in place of candle's `backward`. That adds each gradient to a new tensor of zeros, which for the
/// weights would be three more sweeps through memory, so fused operations hand those over directly.
pub(crate) fn backward(loss: &Tensor) -> Result<GradStore> {
    // A thread that waits for others may meanwhile run a whole pass of another network.
    let earlier = HANDED_OVER.take();
    let store = loss.backward();
    let (handed_over, mut store) = (HANDED_OVER.replace(earlier), store?);
    for (variable, gradient) in handed_over {
        let total = store.remove(&variable).map_or(Ok(gradient.clone()), |other| other + gradient)?;
        store.insert(&variable, total);
    }
    Ok(store)
}

/// What candle is told of the gradient of `input`.
fn report(input: &Tensor, gradient: Vec<f32>) -> Result<Option<Tensor>> {
    let mut gradient = input.track_op().then(|| matrix(gradient, input.dims2()?.into())).transpose()?;
    if let Some(gradient) = gradient.take_if(|_| input.is_variable()) {
        HANDED_OVER.with_borrow_mut(|all| all.push((input.clone(), gradient)));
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

    fn bwd(&self, input: &Tensor, _: &Tensor, of_output: &Tensor) -> Result<Option<Tensor>> {
        let [of_input] = self.gradients(of_output)?;
        report(input, of_input)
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
        of_output: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let [of_first, of_second] = self.gradients(of_output)?;
        Ok((report(first, of_first)?, report(second, of_second)?))
    }
}
