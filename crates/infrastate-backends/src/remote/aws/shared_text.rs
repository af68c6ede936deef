//! AWS's shared files as the clients' SDK reads them. The INI parser of `reqsign` is stricter.

use reqsign_core::{Context, FileRead};

/// `context`, for reading shared files.
pub(super) fn lenient(context: Context) -> Context {
    context.clone().with_file_read(Lenient(context))
}

#[derive(Debug)]
struct Lenient(Context);

impl FileRead for Lenient {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let bytes = self.0.file_read(path).await?;
        // Single sign-on reads its cached token through the same context.
        if bytes.trim_ascii_start().starts_with(b"{") {
            return Ok(bytes);
        }
        Ok(plain(&String::from_utf8_lossy(&bytes)).into_bytes())
    }
}

/// The sections and settings of `text`. Like the SDK, this passes over every other line.
fn plain(text: &str) -> String {
    let (mut result, mut is_in_group) = (String::new(), false);
    for line in text.lines() {
        let content = line.trim();
        if let Some(header) = content.strip_prefix('[') {
            let header = header.split(['#', ';']).next().unwrap_or_default().trim_end();
            if let Some(name) = header.strip_suffix(']') {
                let words: Vec<&str> = name.split_whitespace().collect();
                result += &format!("[{}]\n", words.join(" ").replace(']', ""));
                is_in_group = false;
            }
        } else if let Some((name, value)) = content.split_once(['=', ':'])
            && !content.starts_with(['#', ';', '=', ':'])
        {
            // An indented line belongs to the setting above only if that has no value.
            if is_in_group && line.starts_with([' ', '\t']) {
                result += "  ";
            } else {
                is_in_group = value.trim().is_empty();
            }
            result += &format!("{} = {}\n", name.trim().to_ascii_lowercase(), value.trim());
        }
    }
    result
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_the_sdk_passes_over_is_left_out() {
        let typed = "notes\r\n [ profile  a ] # team\r\n  Region: x\r\n  output=json\r\n; b = c\r\n\
                     s3 =\r\n\tendpoint_url = http://h\r\n[b];old\r\n= 1";
        let expected =
            "[profile a]\nregion = x\noutput = json\ns3 = \n  endpoint_url = http://h\n[b]\n";
        assert_eq!(super::plain(typed), expected);
    }
}
