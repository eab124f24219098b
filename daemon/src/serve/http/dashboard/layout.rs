//! Where a small graph's nodes go: all push each other away, and links pull. The same graph always looks the same.

const ROUNDS: usize = 200;
const LINK_LENGTH: f32 = 105.0;
/// Labels are wide and flat, and so is the screen.
const STRETCH: f32 = 1.7;

pub fn positions(count: usize, links: &[(usize, usize)]) -> Vec<[f32; 2]> {
    let on_spiral = |at: usize| {
        let (radius, angle) = (40.0 * (at as f32).sqrt(), 2.4 * at as f32);
        [radius * angle.cos(), radius * angle.sin()]
    };
    let mut points: Vec<_> = (0..count).map(on_spiral).collect();
    for round in 0..ROUNDS {
        // The pull to the middle keeps unlinked parts in sight.
        let mut moves: Vec<_> = points.iter().map(|point| point.map(|it| -0.035 * it)).collect();
        let mut part = |a: usize, b: usize, force: fn(f32) -> f32| {
            let offset = [0, 1].map(|axis| points[a][axis] - points[b][axis]);
            let distance = (offset[0] * offset[0] + offset[1] * offset[1]).sqrt().max(1.0);
            for (axis, offset) in offset.into_iter().enumerate() {
                moves[a][axis] += offset / distance * force(distance);
                moves[b][axis] -= offset / distance * force(distance);
            }
        };
        (0..count).for_each(|a| {
            (0..a).for_each(|b| part(a, b, |distance| 16_000.0 / (distance * distance)))
        });
        links.iter().for_each(|&(a, b)| part(a, b, |distance| 0.12 * (LINK_LENGTH - distance)));
        let reach = 30.0 * (1.0 - round as f32 / ROUNDS as f32);
        for (point, step) in points.iter_mut().zip(moves) {
            *point = [0, 1].map(|axis| point[axis] + step[axis].clamp(-reach, reach));
        }
    }
    points.into_iter().map(|[x, y]| [(x * STRETCH).round(), y.round()]).collect()
}
