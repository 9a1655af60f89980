//! The names that imports, classes and assignments bind outside functions, and what is called there.

use std::borrow::Cow;

use crate::lower::{Cst, named_children};
use crate::{Deadline, MAX_DEPTH, Reference, parse};

/// A class's later bases count as one that is computed.
const MAX_BASES: usize = 32;

/// Names in a class's body are qualified by the class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declaration {
    /// `target` is a module or a name in one. It starts with a dot for each level of a relative import.
    Import {
        name: String,
        target: String,
    },
    StarImport {
        module: String,
    },
    Class {
        name: String,
        offset: usize,
        /// `None` for one that is computed.
        bases: Vec<Option<Reference>>,
        /// Without those that make a data class whose fields have no positions.
        decorators: Vec<Reference>,
    },
    /// `key` is as [`crate::Function::callee_key`] gives it.
    Call {
        key: String,
        callee: Option<Reference>,
    },
    Assignment {
        name: String,
        value: Option<Reference>,
        /// Whether a data class's constructor would take it by position.
        is_field: bool,
    },
}

/// `plain` holds whole statements, and `in_file` places its offsets. With a syntax error it declares nothing.
pub(crate) fn read(plain: &[u8], deadline: Deadline, in_file: &dyn Fn(usize) -> usize) -> Vec<Declaration> {
    let mut reader = Reader {
        plain,
        in_file,
        found: Vec::new(),
    };
    if let Ok(tree) = parse::parse(plain, deadline) {
        reader.statement(tree.root_node(), "", 0);
        reader.calls(tree.root_node());
    }
    reader.found
}

struct Reader<'a> {
    plain: &'a [u8],
    in_file: &'a dyn Fn(usize) -> usize,
    found: Vec<Declaration>,
}

impl<'a> Reader<'a> {
    fn text(&self, cst: Cst) -> Cow<'a, str> {
        String::from_utf8_lossy(&self.plain[cst.byte_range()])
    }

    fn field(&self, cst: Cst, field: &str) -> Option<String> {
        Some(
            self.text(cst.child_by_field_name(field)?)
                .split_whitespace()
                .collect(),
        )
    }

    /// `scope` is empty, or a class's name and a dot.
    fn statement(&mut self, cst: Cst, scope: &str, depth: usize) {
        match cst.kind() {
            _ if depth == MAX_DEPTH || Reference::new(scope).is_none() => {}
            "import_statement" | "import_from_statement" => self.import(cst),
            "class_definition" => self.class(cst, scope, depth),
            "assignment" => self.assignment(cst, scope),
            "function_definition" => {}
            kind if matches!(kind, "module" | "block" | "decorated_definition")
                || kind.ends_with("_statement")
                || kind.ends_with("_clause") =>
            {
                for child in named_children(cst) {
                    self.statement(child, scope, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn calls(&mut self, root: Cst) {
        let mut cursor = root.walk();
        for number in 0..root.descendant_count() {
            cursor.goto_descendant(number);
            let call = Some(cursor.node()).filter(|cst| cst.kind() == "call");
            let Some(callee) = call.and_then(|call| call.child_by_field_name("function")) else {
                continue;
            };
            let key = match callee.kind() {
                "identifier" => Some(self.text(callee).into()),
                _ => self.field(callee, "attribute").map(|name| format!(".{name}")),
            };
            self.found.extend(key.map(|key| Declaration::Call {
                key,
                callee: self.reference(callee, 0),
            }));
        }
    }

    fn import(&mut self, cst: Cst) {
        let module = self.field(cst, "module_name");
        if module
            .as_ref()
            .is_some_and(|module| Reference::new(module).is_none())
        {
            return;
        }
        for imported in cst.children_by_field_name("name", &mut cst.walk()) {
            let path = self
                .field(imported, "name")
                .unwrap_or_else(|| self.text(imported).into());
            let alias = self.field(imported, "alias");
            let first = path.split('.').next().unwrap_or_default().to_owned();
            let target = match (&module, &alias) {
                (Some(module), _) if module.ends_with('.') => format!("{module}{path}"),
                (Some(module), _) => format!("{module}.{path}"),
                (None, Some(_)) => path,
                // `import a.b` binds `a`.
                (None, None) => first.clone(),
            };
            if Reference::new(&target).is_some() {
                self.found.push(Declaration::Import {
                    name: alias.unwrap_or(first),
                    target,
                });
            }
        }
        let has_star = named_children(cst)
            .iter()
            .any(|child| child.kind() == "wildcard_import");
        self.found.extend(
            module
                .filter(|_| has_star)
                .map(|module| Declaration::StarImport { module }),
        );
    }

    fn class(&mut self, cst: Cst, scope: &str, depth: usize) {
        let name = format!("{scope}{}", self.field(cst, "name").unwrap_or_default());
        let bases = cst
            .child_by_field_name("superclasses")
            .map(named_children)
            .unwrap_or_default();
        let bases = bases.into_iter().filter(|base| base.kind() != "keyword_argument");
        // `Base[T]` is `Base`.
        let bases = bases.map(|base| self.reference(base.child_by_field_name("value").unwrap_or(base), 0));
        let bases = bases
            .enumerate()
            .take(MAX_BASES + 1)
            .map(|(number, base)| base.filter(|_| number < MAX_BASES));
        let decorators = std::iter::successors(cst.prev_named_sibling(), Cst::prev_named_sibling)
            .take_while(|above| above.kind() == "decorator")
            .filter(|&decorator| !self.takes_no_position(decorator))
            .filter_map(|decorator| self.reference(decorator.named_child(0)?, 0));
        self.found.push(Declaration::Class {
            name: name.clone(),
            offset: (self.in_file)(cst.start_byte()),
            bases: bases.collect(),
            decorators: decorators.collect(),
        });
        if let Some(body) = cst.child_by_field_name("body") {
            self.statement(body, &format!("{name}."), depth + 1);
        }
    }

    fn assignment(&mut self, cst: Cst, scope: &str) {
        let annotation = cst
            .child_by_field_name("type")
            .map(|annotation| self.text(annotation));
        let chain = Vec::from_iter(std::iter::successors(Some(cst), |link| {
            link.child_by_field_name("right")
        }));
        let value = annotation.as_deref().and_then(Reference::annotated);
        let assigned = chain.iter().find(|link| link.kind() != "assignment");
        let value = value.or_else(|| self.reference(*assigned?, 0));
        let is_field = annotation.is_some_and(|annotation| !annotation.contains("ClassVar"))
            && !assigned.is_some_and(|&value| self.takes_no_position(value));
        let links = chain.iter().take_while(|link| link.kind() == "assignment");
        for target in links.filter_map(|link| link.child_by_field_name("left")) {
            let (names, value) = match target.kind() {
                "pattern_list" | "tuple_pattern" | "list_pattern" => (named_children(target), None),
                _ => (vec![target], value.as_ref()),
            };
            for name in names.into_iter().filter(|name| name.kind() == "identifier") {
                self.found.push(Declaration::Assignment {
                    name: format!("{scope}{}", self.text(name)),
                    value: value.cloned(),
                    is_field,
                });
            }
        }
    }

    /// Whether a data class's decorator, or a field's value, keeps fields out of the constructor's positions.
    fn takes_no_position(&self, cst: Cst) -> bool {
        let text: String = self.text(cst).split_whitespace().collect();
        text.contains("kw_only=True") || text.contains("init=False")
    }

    fn reference(&self, cst: Cst, depth: usize) -> Option<Reference> {
        let inner = |field| self.reference(cst.child_by_field_name(field)?, depth + 1);
        match cst.kind() {
            _ if depth == MAX_DEPTH => None,
            "identifier" => Reference::new(&self.text(cst)),
            "attribute" => inner("object")?.then(&self.field(cst, "attribute")?),
            "call" => inner("function")?.then(Reference::CALL),
            _ => None,
        }
    }
}
