use infrastate_resolve::{Graph, Instance, Source};

use crate::support::{check, from, giver, typed};

fn shop() -> Graph {
    check([
        Instance::composite("data").with_resolved_output("pg", from("db.out")),
        giver("network", typed("any")),
        giver("db", typed("any"))
            .with_parent("data")
            .with_edge("class", from("network.out.storage_class")),
        Instance::new("worker").with_edge("pg", from("data.pg")).with_dependency("network"),
    ])
    .unwrap()
}

fn awkward() -> Graph {
    const TEXT: &str = "a\"] --> <b>\\N `*x*` &amp; _y_ #9; %%{\ndirection TB\u{1b}|";
    check([
        Instance::new(TEXT).with_output("end", typed("any")),
        Instance::new("").with_edge("日本\\", Source::new(TEXT, "end")),
    ])
    .unwrap()
}

#[test]
fn mermaid() {
    insta::assert_snapshot!(shop().to_mermaid() + "\n" + &awkward().to_mermaid());
}

#[test]
fn dot() {
    insta::assert_snapshot!(shop().to_dot() + "\n" + &awkward().to_dot());
}
