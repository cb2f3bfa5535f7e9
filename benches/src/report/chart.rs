//! The ratios as an SVG: a bar for each family's main peer, and a mark for each of the others.
//!
//! The axis is logarithmic and the same on both sides, so a loss is as long as an equal win. The
//! picture has its own background, since a page's theme need not be the system's.

use super::{Row, by_family, rounded};
use crate::catalog::Entrant;

const WIDTH: f64 = 860.0;
const LINE: f64 = 19.0;
/// Where a ratio of 1 is, and how far the axis reaches on either side.
const MIDDLE: f64 = 500.0;
const REACH: f64 = 230.0;
/// The ratio at the axis's right end. Those beyond an end are drawn at that end.
const EXTREME: f64 = 100.0;

const STYLE: &str = "text{font:12px system-ui,sans-serif;fill:#1f2328}.head{font-weight:bold}\
    .page{fill:#ffffff}.grid{stroke:#d1d9e0}.even{stroke:#1f2328}.mark{fill:#ffffff;stroke:#1f2328}\
    .win{fill:#0969da}.loss{fill:#c2410c}\
    @media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.grid{stroke:#3d444d}\
    .even{stroke:#e6edf3}.mark{fill:#0d1117;stroke:#e6edf3}.win{fill:#4493f8}.loss{fill:#f0883e}}";

fn x_of(ratio: f64) -> f64 {
    MIDDLE + REACH * ratio.log(EXTREME).clamp(-1.0, 1.0)
}

#[derive(Default)]
struct Canvas(String);

impl Canvas {
    fn text(&mut self, x: f64, y: f64, anchor: &str, class: &str, text: &str) {
        let (y, text) = (y + 4.0, text.replace('&', "&amp;").replace('<', "&lt;"));
        self.0 += &format!("<text x='{x:.1}' y='{y}' text-anchor='{anchor}' class='{class}'>{text}</text>\n");
    }

    fn bar(&mut self, from: f64, to: f64, y: f64, class: &str) {
        let (x, y, width) = (from.min(to), y - 6.0, (from - to).abs().max(1.0));
        self.0 += &format!("<rect x='{x:.1}' y='{y}' width='{width:.1}' height='12' class='{class}'/>\n");
    }

    /// A circle for the first of the other peers, and a diamond for the second.
    fn mark(&mut self, column: usize, x: f64, y: f64) {
        self.0 += &match column {
            2 => format!("<circle cx='{x:.1}' cy='{y}' r='3.5' class='mark'/>\n"),
            _ => format!("<path d='M{x:.1} {y}m0-5l5 5l-5 5l-5-5z' class='mark'/>\n"),
        };
    }

    fn axis(&mut self, y: f64, rows: usize) {
        for (ratio, label) in [(0.01, "100×"), (0.1, "10×"), (1.0, "equal"), (10.0, "10×"), (100.0, "100×")]
        {
            let (x, class) = (x_of(ratio), if ratio == 1.0 { "even" } else { "grid" });
            self.text(x, y, "middle", "", label);
            let (top, length) = (y + LINE / 2.0, LINE * rows as f64);
            self.0 += &format!("<path d='M{x:.1} {top}v{length}' class='{class}'/>\n");
        }
        self.text(x_of(0.034), y, "middle", "head win", "gmp wins");
        self.text(x_of(29.0), y, "middle", "head loss", "gmp loses");
    }

    fn row(&mut self, row: &Row, ratio: f64, y: f64) {
        let (class, verdict) = if ratio <= 1.0 { ("win", "better") } else { ("loss", "worse") };
        self.text(MIDDLE - REACH - 12.0, y, "end", "", row.workload.what);
        self.bar(MIDDLE, x_of(ratio), y, class);
        for column in [2, 3] {
            row.ratio(column).inspect(|&ratio| self.mark(column, x_of(ratio), y));
        }
        let factor = rounded(ratio.max(ratio.recip()), if (0.9..1.1).contains(&ratio) { 3 } else { 2 });
        self.text(
            MIDDLE + REACH + 16.0,
            y,
            "start",
            &format!("head {class}"),
            &format!("{factor}× {verdict}"),
        );
    }
}

pub fn chart(rows: &[Row], setup: &str) -> String {
    let (mut canvas, mut y) = (Canvas::default(), LINE);
    for (family, rows) in by_family(rows) {
        let rows: Vec<_> = rows.iter().filter_map(|row| Some((row, row.ratio(1)?))).collect();
        if rows.is_empty() {
            continue;
        }
        let peer = family.entrants[1].label();
        canvas.text(16.0, y, "start", "head", &format!("{}: gmp against {peer} (bars)", family.name));
        for column in
            [2, 3].into_iter().filter(|&column| rows.iter().any(|row| row.0.ratio(column).is_some()))
        {
            let x = MIDDLE + 120.0 * (column as f64 - 2.0);
            canvas.mark(column, x, y);
            let legend = match family.entrants[column] {
                Entrant::Goroutines => "as goroutines".into(),
                other => format!("against {}", other.label()),
            };
            canvas.text(x + 10.0, y, "start", "", &legend);
        }
        y += LINE * 1.25;
        canvas.axis(y, rows.len());
        for (row, ratio) in rows {
            y += LINE;
            canvas.row(row, ratio, y);
        }
        y += LINE * 2.0;
    }
    canvas.text(16.0, y - LINE / 2.0, "start", "", setup);
    let (height, body) = (y + LINE / 2.0, canvas.0);
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' viewBox='0 0 {WIDTH} {height}'>\n\
         <title>gmp's figures over those of its peers</title>\n<style>{STYLE}</style>\n\
         <rect width='{WIDTH}' height='{height}' rx='6' class='page'/>\n{body}</svg>\n"
    )
}
