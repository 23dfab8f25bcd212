//! The page's files, which are part of the binary.

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

macro_rules! files {
    ($($content_type:ident: [$($name:literal),* $(,)?]),* $(,)?) => {
        &[$($((concat!("/page/", $name), $content_type, include_str!(concat!("../../page/", $name))),)*)*]
    };
}

/// The path, content type and content of each file that `index.html` loads.
pub(super) const FILES: &[(&str, &str, &str)] = files![
    STYLE: [
        "styles/base.css",
        "styles/editor.css",
        "styles/views.css",
    ],
    SCRIPT: [
        "dom.js",
        "editor/bidi.js",
        "editor/controls.js",
        "editor/editor.js",
        "editor/grid.js",
        "editor/guide.js",
        "editor/keys.js",
        "editor/labelling.js",
        "editor/layers.js",
        "editor/layout.js",
        "editor/line.js",
        "editor/pointer.js",
        "editor/saving.js",
        "editor/stops.js",
        "editor/workbench.js",
        "main.js",
        "messages.js",
        "parts/changes.js",
        "parts/curve.js",
        "parts/dialog.js",
        "parts/excerpt.js",
        "parts/header.js",
        "parts/new-layer.js",
        "parts/pager.js",
        "parts/paste.js",
        "parts/phrase.js",
        "parts/progress.js",
        "parts/renaming.js",
        "parts/versions.js",
        "project.js",
        "server.js",
        "tab.js",
        "types.js",
        "views/annotate.js",
        "views/browse.js",
        "views/files.js",
        "views/labels.js",
        "views/overview.js",
        "views/review.js",
        "views/text.js",
        "views/try.js",
        "words.js",
    ],
];

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn every_script_and_style_is_served() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut folders = vec![root.join("page")];
        while let Some(folder) = folders.pop() {
            for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.extension().is_some_and(|extension| extension == "js" || extension == "css") {
                    assert!(super::FILES.iter().any(|file| root.join(&file.0[1..]) == path), "{path:?}");
                }
                folders.extend(path.is_dir().then_some(path));
            }
        }
    }
}
