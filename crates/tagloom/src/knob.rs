macro_rules! k {
    ($name:literal, $default:expr) => {{
        static V: std::sync::LazyLock<f32> =
            std::sync::LazyLock::new(|| std::env::var($name).map_or($default as f32, |v| v.parse().unwrap()));
        *V
    }};
}
