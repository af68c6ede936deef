//! A state's outputs.

use infrastate_cty::{Step, Value};
use maud::{Markup, html};

use super::paging::Paging;
use super::problem::Problem;
use super::reading::Reading;
use super::subject::Subject;
use super::veil::{Veil, output_address};
use super::{leaves, show};

pub(super) async fn list(subject: &Subject<'_>) -> Result<Markup, Problem> {
    let (page, here, reads_all) =
        (subject.visit.page()?, subject.link("outputs"), subject.reads_all);
    let offers_blame = reads_all && subject.visit.has_history();
    let reading = Reading::with_others(subject.visit, &subject.key, &[subject.revision]).await?;
    let work = move |reading: &Reading| {
        let (shown, others) = (reading.parse()?, reading.parse_others());
        let mut outputs = Veil::new(&shown, &others)?.outputs()?;
        // As in the API, the right to read outputs does not cover the names of sensitive ones.
        outputs.retain(|(_, value)| reads_all || !value.contains_sensitive());
        let all = Value::object(outputs);

        let paging = Paging::new(page, leaves::count(&all));
        let rows = leaves::within(&all, paging.rows());
        let rows = rows.chunk_by(|a, b| a.0.steps().first() == b.0.steps().first());
        let rows = html! { @for output in rows { tbody {
            @for (index, (path, value)) in output.iter().enumerate() { tr {
                th scope="row" { (show::path(path)) }
                td { (show::value(value)) }
                @if offers_blame { td.brief {
                    @if let (0, Some(Step::Key(name))) = (index, path.steps().first()) {
                        @if name.len() <= show::LONGEST_LINKED {
                            a href=(here.at("blame").with("address", output_address(name)))
                                aria-label={ "Blame " (show::name(name)) } { "Blame" }
                        }
                    }
                } }
            } }
        } } };
        let titles = &["Output", "Value", "History"][..2 + usize::from(offers_blame)];
        Ok(
            html! { @if paging.rows().is_empty() { (show::nothing("The state has no outputs.")) } @else {
                div.pairs { (show::table("Outputs", titles, rows)) }
                (paging.links(&here))
            } },
        )
    };
    reading.examine(work).await
}
