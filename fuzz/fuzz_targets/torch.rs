//! Fuzzes the reading of `pytorch_model.bin`, in both of its formats.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = tagloom::internal::read_torch_weights(bytes);
});
