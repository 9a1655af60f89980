//! Writes a report as one HTML page with its plots inside it, for the load test and the trainer. All text is
//! escaped.

use anyhow::Result;
pub use maud::Markup;
use maud::{DOCTYPE, PreEscaped, html};
use plotters::prelude::*;

const STYLE: &str = "body { font: 15px system-ui; margin: 2em } table { border-collapse: collapse; margin: 1em 0 } \
                     td, th { padding: .2em .7em; border-bottom: 1px solid #ddd; text-align: left } \
                     figure { display: inline-block; margin: 1em 1em 0 0 } figcaption { font-weight: 600 }";

const COLOURS: [RGBColor; 5] = [
    RGBColor(31, 105, 190),
    RGBColor(205, 90, 20),
    RGBColor(20, 140, 90),
    RGBColor(150, 70, 170),
    RGBColor(90, 90, 90),
];

pub type Points = Vec<(f64, f64)>;

pub fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        meta charset="utf-8";
        title { (title) }
        style { (PreEscaped(STYLE)) }
        h1 { (title) }
        (body)
    };
    page.into_string()
}

/// The vertical axis starts at zero.
pub fn plot(title: &str, [x_name, y_name]: [&str; 2], lines: &[(impl AsRef<str>, Points)]) -> Result<Markup> {
    let points = || lines.iter().flat_map(|(_, points)| points);
    let left = points().map(|point| point.0).reduce(f64::min).unwrap_or(0.0);
    let right = points().map(|point| point.0).fold(left + 1.0, f64::max);
    let top = points().map(|point| point.1).fold(1e-3, f64::max);
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (560, 280)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(14).x_label_area_size(36).y_label_area_size(60);
        let mut chart = builder.build_cartesian_2d(left..right, 0.0..1.1 * top)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style(("sans-serif", 14))
            .x_desc(x_name)
            .y_desc(y_name)
            .draw()?;
        for ((name, points), colour) in lines.iter().zip(COLOURS.into_iter().cycle()) {
            let series =
                LineSeries::new(points.iter().copied(), colour.filled().stroke_width(2)).point_size(2);
            let sample = move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2));
            chart.draw_series(series)?.label(name.as_ref()).legend(sample);
        }
        chart
            .configure_series_labels()
            .label_font(("sans-serif", 14))
            .background_style(WHITE.mix(0.6))
            .draw()?;
    }
    Ok(html! { figure { figcaption { (title) } (PreEscaped(svg)) } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let name = "<script>";
        let page = page(
            name,
            plot(name, [name; 2], &[(name, vec![(0.0, 1.0), (1.0, 2.0)])]).unwrap(),
        );
        assert_eq!(
            (page.matches(name).count(), page.matches("&lt;script&gt;").count()),
            (0, 6)
        );
    }
}
