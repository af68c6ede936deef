//! Turns one unit's outputs into the next unit's typed inputs. It does no I/O.
//!
//! # One connection
//!
//! A [`Library`] names the [entities](Entity) that flow between units, and says which include or
//! extend which. A [`Connection`] is checked against it once, and then finds its values in any
//! output without copying them. Sensitive and unknown marks go along.
//!
//! ```
//! use infrastate_cty::Value;
//! use infrastate_resolve::{Entity, Inclusion, Library};
//!
//! #[derive(serde::Deserialize)]
//! struct Replica {
//!     host: String,
//! }
//!
//! let library = Library::new()
//!     .with_entity(Entity::new("replica"))
//!     .with_entity(Entity::new("database").with_inclusion(Inclusion::many("replicas", "replica")));
//! let output = Value::from_json(r#"{"replicas": [{"host": "ro-0"}, {"host": "ro-1"}]}"#)?;
//!
//! let connection = library.connect("orders.db.replicas".parse()?, "database", "replica")?;
//! let replicas: Vec<Replica> = connection.apply([&output])?.read_all()?;
//! assert_eq!(replicas[1].host, "ro-1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`resolve_unit_input_values`] does both steps at once, with the results and the order of errors
//! of [Highstate](https://github.com/highstate-io/highstate), whose library model this is.
//!
//! # A graph of units
//!
//! [`Graph::check`] checks every connection of a [`Wiring`] before anything runs, and reports all
//! faults at once. It needs no library: an output may have a plain type, and an input then takes
//! the type of what feeds it.
//!
//! ```
//! use infrastate_cty::Value;
//! use infrastate_resolve::{Graph, Instance, Library, Outputs, Port, Wiring};
//!
//! let net = Port::of_type("object({cidr=string})".parse()?);
//! let wiring = Wiring::new()
//!     .with_instance(Instance::new("network").with_output("net", net))
//!     .with_instance(Instance::new("firewall").with_edge("cidr", "network.net.cidr".parse()?));
//! let graph = Graph::check(&Library::new(), &wiring)?;
//! let firewall = graph.unit("firewall")?;
//!
//! // What comes from a unit that is not deployed is unknown, not empty.
//! assert_eq!(firewall.resolve_inputs(|_| None)?.unknown(), ["cidr"]);
//!
//! let raw = Outputs::from([("net".into(), Value::object([("cidr", "10.0.0.0/16")]))]);
//! let outputs = graph.unit("network")?.check_outputs(&raw)?;
//! let inputs = firewall.resolve_inputs(|_| Some(&outputs))?;
//! assert_eq!(inputs.read::<String>("cidr")?, "10.0.0.0/16");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! `proptest` adds the module `strategies`.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod connection;
mod error;
mod extract;
mod found;
mod graph;
mod library;
mod resolved;
mod search;
mod source;
#[cfg(feature = "proptest")]
pub mod strategies;

pub use connection::{Captured, Connection, Request, resolve_unit_input_values};
pub use error::{Error, ErrorKind, Result};
pub use graph::{Edge, Graph, Hub, Input, Inputs, Instance, Outputs, Unit, Wiring};
pub use library::{
    Component, ComponentKind, Entity, Inclusion, Library, LibraryWarning, Port, PortType,
};
pub use resolved::{InputValue, Resolved};
pub use source::Source;
