use infrastate_model::{ErrorKind, StateId, StateQuery, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;

#[test]
fn names_have_1_to_255_bytes() {
    assert!(StateQuery::new("a".repeat(255), "\0").is_ok());
    let error = StateQuery::new("a", "é".repeat(128)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidName);
    assert_eq!(error.to_string(), "the stack name has 256 bytes, and the limit is 255");
    let error = StateQuery::new("a", "b").unwrap().with_tenant("").unwrap_err();
    assert_eq!(error.to_string(), "the tenant name is empty");
}

#[test]
fn serde_validates_and_takes_an_empty_tenant_as_none() {
    let read = serde_json::from_str::<StateQuery>;
    let query = read(r#"{"tenant":"","project":"a","stack":"b"}"#).unwrap();
    assert_eq!(query, StateQuery::new("a", "b").unwrap());
    assert!(read(r#"{"project":"","stack":"b"}"#).is_err());
    assert!(read(r#"{"project":"a","stack":"b","tennant":"c"}"#).is_err());
}

#[test]
fn a_slash_in_a_name_is_not_the_separator() {
    let shown = |project, stack| StateQuery::new(project, stack).unwrap().to_string();
    assert_eq!([shown("a/b", "c"), shown("a", "b/c")], [r#""a/b"/c"#, r#"a/"b/c""#]);
}

#[test]
fn an_id_is_a_number() {
    assert_eq!("42".parse::<StateId>().unwrap(), StateId::new(42));
    assert_eq!(serde_json::to_string(&StateId::new(42)).unwrap(), "42");
    assert_eq!("4x".parse::<StateId>().unwrap_err().kind(), ErrorKind::Invalid);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn queries_survive_serde_and_print_safely(query in strategies::query()) {
        prop_assert_eq!(&serde_json::from_str::<StateQuery>(&serde_json::to_string(&query)?)?, &query);
        prop_assert!(!query.to_string().contains(char::is_control));
    }
}
