//! Gradient descent with Adam.

const STEPS: i32 = 300;

/// Minimises a loss plus `penalty` times the squared weights. `add_gradient` adds the loss's gradient at the weights.
pub fn minimise<const N: usize>(
    mut weights: [f32; N],
    is_free: impl Fn(usize) -> bool,
    penalty: f32,
    add_gradient: impl Fn(&[f32; N], &mut [f32; N]),
) -> [f32; N] {
    let (mut mean, mut square) = ([0.0; N], [0.0; N]);
    for step in 1..=STEPS {
        let mut gradient = weights.map(|weight| 2.0 * penalty * weight);
        add_gradient(&weights, &mut gradient);
        let rate = 0.25 * (1.0 - step as f32 / STEPS as f32);
        for at in (0..N).filter(|&at| is_free(at)) {
            mean[at] = 0.9 * mean[at] + 0.1 * gradient[at];
            square[at] = 0.99 * square[at] + 0.01 * gradient[at] * gradient[at];
            let spread: f32 = square[at] / (1.0 - 0.99f32.powi(step));
            weights[at] -= rate * mean[at] / (1.0 - 0.9f32.powi(step)) / (spread.sqrt() + 1e-8);
        }
    }
    weights
}

pub fn add_scaled<const N: usize>(sum: &mut [f32; N], values: &[f32; N], factor: f32) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
