//! A bar chart of bytes, as SVG.

const COLOURS: [&str; 4] = ["#b8bcc2", "#8a9099", "#e69f00", "#0072b2"];
const WIDTH: usize = 760;
/// Where the bars start, and the length of the longest.
const LEFT: usize = 150;
const LONGEST: f64 = 520.0;
const TOP: usize = 88;
const BAR: usize = 15;
const GROUP: usize = 4 * BAR + 16;

/// One group of bars for each name. Bars are linear from zero, and each group has its own scale.
pub fn bars(title: &str, series: [&str; 4], groups: &[(&str, [u64; 4])]) -> String {
    let height = TOP + groups.len() * GROUP;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="12">"#
        ),
        format!(r#"<title>{title}</title><rect width="100%" height="100%" fill="white"/>"#),
        format!(r#"<text x="12" y="24" font-size="16" font-weight="bold">{title}</text>"#),
        r#"<text x="12" y="43">Shorter is better. Each program has its own linear scale.</text>"#.to_owned(),
    ];
    let mut x = 12;
    for (name, colour) in series.iter().zip(COLOURS) {
        lines.push(format!(r#"<rect x="{x}" y="57" width="12" height="12" fill="{colour}"/>"#));
        lines.push(format!(r#"<text x="{}" y="67">{name}</text>"#, x + 17));
        x += 40 + name.len() * 13 / 2;
    }
    for (index, (name, values)) in groups.iter().enumerate() {
        let (top, most) = (TOP + index * GROUP, values.iter().copied().max().unwrap_or(1) as f64);
        lines.push(format!(r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#, LEFT - 10, top + 2 * BAR + 3));
        for (row, (&value, colour)) in values.iter().zip(COLOURS).enumerate() {
            let (y, length) = (top + row * BAR, LONGEST * value as f64 / most);
            lines.push(format!(
                r#"<rect x="{LEFT}" y="{y}" width="{length:.1}" height="{}" fill="{colour}"/>"#,
                BAR - 2
            ));
            let (x, y, megabytes) = (LEFT as f64 + length + 5.0, y + BAR - 4, value as f64 / 1e6);
            lines.push(format!(r#"<text x="{x:.1}" y="{y}">{megabytes:.2} MB</text>"#));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
