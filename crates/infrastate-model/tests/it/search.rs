use infrastate_cty::View;
use infrastate_model::{ErrorKind, Search, StateDocument, strategies};
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;

const STATE: &str = r#"{"version":4,"outputs":{"vpc":{"value":"vpc-1","type":"string"}},"resources":[
    {"mode":"managed","type":"aws_vpc","name":"main","instances":[{"attributes":{"id":"vpc-1","arn":"arn:vpc/vpc-1"}}]},
    {"mode":"data","type":"aws_vpc","name":"seen","instances":[{"attributes":{"id":"vpc-1"}}]},
    {"mode":"managed","type":"aws_subnet","name":"a","instances":[{
        "attributes":{"id":"vpc-10","net":[{"vpc":"vpc-1"}],"vault":{"secret-key":"vpc-1"},
            "html":"a\u003cb\/c","spelt":"\u0078yz","count":1.25e+09,"account":"123456789012"},
        "sensitive_attributes":[[{"type":"get_attr","value":"vault"}]]}]}]}"#;

fn find(search: Search, state: impl Into<bytes::Bytes>) -> Vec<String> {
    search.find_in(state).unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn tells_owners_from_the_rest() {
    insta::assert_snapshot!(find(Search::new("vpc-1"), STATE).join("\n"), @r"
    data.aws_vpc.seen: id (data source)
    aws_subnet.a: net[0].vpc (reference)
    aws_subnet.a: vault (reference)
    aws_vpc.main: id (owner)
    vpc (output)
    ");
    let within = find(Search::new("vpc-1").with_substrings(true), STATE);
    assert!(within.contains(&"aws_vpc.main: arn (owner)".into()));
    assert!(within.contains(&"aws_subnet.a: id (reference)".into()));
}

#[test]
fn finds_a_value_however_it_is_spelt() {
    for (value, place) in
        [("a<b/c", "html"), ("xyz", "spelt"), ("1250000000", "count"), ("123456789012", "account")]
    {
        assert_eq!(find(Search::new(value), STATE), [format!("aws_subnet.a: {place} (reference)")]);
    }
    assert!(find(Search::new("vpc-2"), STATE).is_empty());
    assert!(find(Search::new("aws_vpc"), STATE).is_empty());
}

#[test]
fn searches_kusion_and_version_3() {
    let kusion = data::read("kusion/local-kubernetes.yaml");
    assert_eq!(
        find(Search::new("shop"), kusion),
        [
            "apps/v1:Deployment:shop:shop-dev-web: metadata.namespace (reference)",
            "v1:Namespace:shop: metadata.name (owner)"
        ]
    );
    let old = find(Search::new("i-old"), data::read("version3/legacy.tfstate"));
    assert_eq!(old, ["aws_instance.web[10] (deposed 00000001): id (owner)"]);
}

#[test]
fn an_unreadable_state_is_never_a_miss() {
    let kind = |bytes: Vec<u8>| Search::new("absent").find_in(bytes).unwrap_err().kind();
    assert_eq!(kind(data::read("states/tofu-encrypted.tfstate")), ErrorKind::Encrypted);
    assert_eq!(kind(STATE[..200].into()), ErrorKind::CutOff);
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn finds_every_string_and_number(bytes in strategies::state_bytes()) {
        let query = infrastate_model::StateQuery::new("a", "b")?;
        for resource in StateDocument::from_bytes(bytes.clone())?.to_state(&query)?.resources {
            let label = match resource.extensions.get("deposed").and_then(|key| key.as_str()) {
                Some(key) => format!("{} (deposed {key})", resource.id),
                None => resource.id.clone(),
            };
            for (name, value) in &resource.attributes {
                let text = match value.view() {
                    View::String(text) => text.to_owned(),
                    View::Number(number) => number.to_string(),
                    _ => continue,
                };
                let found = Search::new(text).find_in(bytes.clone())?;
                let place = infrastate_cty::Path::new().join(name.as_str());
                prop_assert!(found.iter().any(|each| each.name() == label && *each.path() == place));
            }
        }
    }
}
