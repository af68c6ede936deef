//! Where each of AWS's services is.

use infrastate_storage::Result;
use reqwest::Url;

use super::config::AwsConfig;
use super::profile::Profile;
use crate::remote::config_error;
use crate::remote::surroundings::{self, Surroundings};

pub(crate) struct Endpoints {
    around: Surroundings,
    region: String,
    sts_region: Option<String>,
    /// By service, from attributes.
    given: Vec<(&'static str, String)>,
    /// By service, and under "" for all.
    of_profile: Vec<(&'static str, String)>,
    is_fips: bool,
    is_dual_stack: bool,
}

impl Endpoints {
    pub(super) fn new(
        config: &AwsConfig,
        around: &Surroundings,
        profile: Option<&Profile>,
        of_profile: Vec<(&'static str, String)>,
    ) -> Result<Self> {
        let named = profile.filter(|_| config.profile.is_some()).and_then(|it| it.get("region"));
        let region = around.text(config.region.clone(), &["AWS_REGION", "AWS_DEFAULT_REGION"]);
        let region = region.unwrap_or_else(|| named.unwrap_or("us-east-1").to_owned());
        check_name("region", &region)?;
        config.sts_region.iter().try_for_each(|region| check_name("sts_region", region))?;
        let is_on = |given, variable| around.switch(given, variable).map(|it| it == Some(true));
        Ok(Self {
            around: around.clone(),
            region,
            sts_region: config.sts_region.clone(),
            given: config.sts_endpoint.iter().map(|url| ("sts", url.clone())).collect(),
            of_profile,
            is_fips: is_on(config.use_fips_endpoint, "AWS_USE_FIPS_ENDPOINT")?,
            is_dual_stack: is_on(config.use_dualstack_endpoint, "AWS_USE_DUALSTACK_ENDPOINT")?,
        })
    }

    pub(crate) fn set(&mut self, service: &'static str, url: Option<String>) {
        self.given.extend(url.map(|url| (service, url)));
    }

    pub(crate) fn region(&self, service: &str) -> &str {
        self.sts_region.as_deref().filter(|_| service == "sts").unwrap_or(&self.region)
    }

    /// The URL that an attribute, a variable or the profile gives for `service`.
    pub(crate) fn configured(&self, service: &str) -> Result<Option<Url>> {
        let find = |list: &[(&str, String)], name: &str| {
            list.iter().find(|(each, _)| *each == name).map(|(_, url)| url.clone())
        };
        if let Some(url) = find(&self.given, service) {
            let name = if service == "s3" { String::new() } else { format!("{service}_") };
            return web_url(&format!("{name}endpoint"), &url).map(Some);
        }
        let upper = service.to_ascii_uppercase();
        let names = [&format!("AWS_ENDPOINT_URL_{upper}"), &format!("AWS_{upper}_ENDPOINT")];
        let url = (self.around.text(None, &[names[0], names[1], "AWS_ENDPOINT_URL"]))
            .or_else(|| find(&self.of_profile, service))
            .or_else(|| find(&self.of_profile, ""));
        let url = url.map(|url| if url.contains("://") { url } else { format!("https://{url}") });
        url.map(|url| web_url(&format!("endpoint of {service}"), &url)).transpose()
    }

    pub(crate) fn url(&self, service: &str) -> Result<Url> {
        if let Some(url) = self.configured(service)? {
            return Ok(url);
        }
        let region = self.region(service);
        let fips = if self.is_fips { "-fips" } else { "" };
        let (domain, dual_stack_domain) = match region.split('-').next() {
            Some("cn") => ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
            Some("eusc") => ("amazonaws.eu", "api.amazonwebservices.eu"),
            _ => ("amazonaws.com", "api.aws"),
        };
        surroundings::url(&match (self.is_dual_stack, service) {
            (true, "s3") => format!("https://s3{fips}.dualstack.{region}.{domain}"),
            (true, _) => format!("https://{service}{fips}.{region}.{dual_stack_domain}"),
            (false, _) => format!("https://{service}{fips}.{region}.{domain}"),
        })
    }
}

/// `object_store` panics on a URL or a header that is not well formed, so each part is checked first.
pub(super) fn web_url(name: &str, text: &str) -> Result<Url> {
    let url = surroundings::base_address(name, text).and_then(|url| surroundings::url(&url));
    url.ok().filter(|url| url.as_str().parse::<http::Uri>().is_ok()).ok_or_else(|| {
        config_error(format!("the {name} is not an http or https URL without a user or a query"))
    })
}

pub(super) fn check_name(role: &str, name: &str) -> Result<()> {
    let is_allowed = |each: char| each.is_ascii_alphanumeric() || "-._".contains(each);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && name.len() <= 255 && name.chars().all(is_allowed) {
        return Ok(());
    }
    // The name is not repeated: a URL may have had credentials in its place.
    Err(config_error(format!("the {role} is not 1 to 255 letters, digits, '-', '.' and '_'")))
}
