//! What a parameter of a kernel's function is to its caller. An export needs this.

#[derive(Clone, Debug, Default)]
pub struct Parameter {
    /// As Rust would reach it, such as `grid.size[1]`.
    pub name: String,
    /// Of an array: the path to each field from an element, with `[]` for each inner axis.
    pub fields: Vec<String>,
    /// Whether an export takes its value for a constant.
    pub is_fixed: bool,
    /// Whether the caller sees what the kernel has done to it.
    pub is_returned: bool,
    pub is_shadow: bool,
}

impl Parameter {
    pub fn label(&self, field: usize) -> String {
        let owner = if self.is_shadow { "shadow of " } else { "" };
        let path = self.fields.get(field).map_or("", String::as_str);
        format!("{owner}`{}{}`", self.name, path.replace("[]", ""))
    }

    /// How Rust would reach one scalar of an array. `index` is that of its element.
    pub fn path_to(&self, index: &[usize], field: usize, inner: &[usize]) -> String {
        let element = match index {
            [] => String::new(),
            [_] => format!("{index:?}"),
            _ => format!("[{index:?}]"),
        };
        let fill = |path: String, index: &usize| path.replacen("[]", &format!("[{index}]"), 1);
        format!("{}{element}{}", self.name, inner.iter().fold(self.fields[field].clone(), fill))
    }
}
