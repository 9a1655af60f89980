//! Expressions and assignment targets.

use super::{Cst, Lowered, Lowering, all_children, label, named_children, required, span_of};
use crate::{Kind, Role};

impl Lowering<'_> {
    /// Lowers each named child of `cst`.
    pub(super) fn expressions(&mut self, cst: Cst, role: Role) -> Lowered {
        named_children(cst)
            .into_iter()
            .try_for_each(|child| self.expression(child, role))
    }

    fn field(&mut self, cst: Cst, field: &str, role: Role) -> Lowered {
        self.expression(required(cst, field)?, role)
    }

    pub(super) fn expression(&mut self, cst: Cst, role: Role) -> Lowered {
        let kind = cst.kind();
        let start = cst.start_byte();
        if self.source[start..].starts_with('*') && !matches!(kind, "expression_list" | "dictionary_splat") {
            // The grammar reads `[*f(x)]` as a call of `*f`. The star belongs to the whole expression.
            if self.hoisted_star != Some(start) {
                self.hoisted_star = Some(start);
                return self.node(cst, (Kind::Splat, role), "*", |this| {
                    this.expression(cst, Role::Value)
                });
            } else if matches!(kind, "list_splat" | "unary_operator") {
                return self.expressions(cst, role);
            }
        }
        let mut wrap = |kind, label: &str, inner| {
            self.node(cst, (kind, role), label, |this| this.expressions(cst, inner))
        };
        match kind {
            "list" | "set" | "tuple" | "dictionary" => wrap(Kind::Collection, kind, Role::Item),
            "expression_list" | "pattern_list" => wrap(Kind::Collection, "tuple", Role::Item),
            "chevron" => wrap(Kind::Keyword, "file", Role::Value),
            "dictionary_splat" => wrap(Kind::Splat, "**", Role::Value),
            "not_operator" => wrap(Kind::Unary, "not", Role::Value),
            "unary_operator" => wrap(Kind::Unary, required(cst, "operator")?.kind(), Role::Value),
            "await" => wrap(Kind::Await, "", Role::Value),
            "yield" => wrap(
                Kind::Yield,
                cst.child(1)
                    .map(|word| word.kind())
                    .filter(|&word| word == "from")
                    .unwrap_or(""),
                Role::Value,
            ),
            "if_clause" => wrap(Kind::IfClause, "", Role::Condition),
            "true" | "false" | "none" | "ellipsis" => wrap(Kind::Constant, kind, Role::Value),
            "identifier" => self.name(cst, (Kind::Read, role)),
            "integer" | "float" => {
                self.leaf(cst, (Kind::Number, role), label::words(&self.plain[span_of(cst)]))
            }
            "string" | "concatenated_string" => self.string(cst, role),
            "parenthesized_expression" => self.parenthesized(cst, |this| this.expressions(cst, role)),
            "attribute" => self.member(cst, cst, (Kind::Attribute, role), |_| Ok(())),
            "call" => self.call(cst, role),
            "keyword_argument" => self.node(
                cst,
                (Kind::Keyword, role),
                self.identifier(required(cst, "name")?),
                |this| this.field(cst, "value", Role::Value),
            ),
            "subscript" => self.sequence(cst, (Kind::Subscript, role), "", &[Role::Object, Role::Index]),
            "pair" => self.sequence(cst, (Kind::Pair, role), "", &[Role::Key, Role::Value]),
            "conditional_expression" => self.sequence(
                cst,
                (Kind::Conditional, role),
                "",
                &[Role::Left, Role::Condition, Role::Right],
            ),
            "list_comprehension"
            | "set_comprehension"
            | "dictionary_comprehension"
            | "generator_expression" => {
                let shape = kind.split('_').next().unwrap_or(kind);
                self.sequence(
                    cst,
                    (Kind::Comprehension, role),
                    shape,
                    &[Role::Result, Role::Clause],
                )
            }
            "slice" => self.slice(cst, role),
            "binary_operator" => self.operation(cst, (Kind::Binary, role)),
            "boolean_operator" => self.operation(cst, (Kind::Boolean, role)),
            "comparison_operator" => self.operation(cst, (Kind::Comparison, role)),
            "augmented_assignment" => self.operation(cst, (Kind::Augmented, role)),
            "assignment" => self.node(cst, (Kind::Assign, role), "", |this| {
                let value = cst.child_by_field_name("right");
                this.target(
                    required(cst, "left")?,
                    Role::Target,
                    if value.is_some() {
                        Kind::Write
                    } else {
                        Kind::Declare
                    },
                )?;
                this.annotation(cst.child_by_field_name("type"))?;
                value.map_or(Ok(()), |value| this.expression(value, Role::Value))
            }),
            "named_expression" => self.binding(cst, (Kind::Walrus, role)),
            "for_in_clause" => self.binding(cst, (Kind::ForClause, role)),
            "as_pattern" => self.node(cst, (Kind::As, role), "", |this| {
                named_children(cst)
                    .into_iter()
                    .try_for_each(|part| match part.kind() {
                        "as_pattern_target" => {
                            this.target(part.named_child(0).unwrap_or(part), Role::Target, Kind::Write)
                        }
                        _ => this.expression(part, Role::Value),
                    })
            }),
            "lambda" => self.node(cst, (Kind::Lambda, role), "", |this| {
                this.parameters(cst)?;
                this.field(cst, "body", Role::Result)
            }),
            _ => wrap(Kind::Other, "", Role::Value),
        }
    }

    /// Lowers what is assigned to or deleted. Its bare names become nodes of kind `name`.
    pub(super) fn target(&mut self, cst: Cst, role: Role, name: Kind) -> Lowered {
        let each = |this: &mut Self, role| {
            named_children(cst)
                .into_iter()
                .try_for_each(|part| this.target(part, role, name))
        };
        match cst.kind() {
            "identifier" => self.name(cst, (name, role)),
            "parenthesized_expression" => self.parenthesized(cst, |this| each(this, role)),
            "tuple_pattern" if cst.child_count() == 3 => self.parenthesized(cst, |this| each(this, role)),
            "pattern_list" | "tuple_pattern" | "list_pattern" | "expression_list" | "tuple" | "list" => self
                .node(cst, (Kind::Collection, role), "tuple", |this| {
                    each(this, Role::Target)
                }),
            "list_splat_pattern" | "list_splat" => {
                self.node(cst, (Kind::Splat, role), "*", |this| each(this, Role::Target))
            }
            _ => self.expression(cst, role),
        }
    }

    fn parenthesized(&mut self, cst: Cst, inner: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        let id = self.tree.nodes.len();
        self.nested(cst, inner)?;
        if let Some(node) = self.tree.nodes.get_mut(id) {
            node.outer = span_of(cst);
        }
        Ok(())
    }

    /// A node whose children take `roles` in turn; the last role repeats.
    fn sequence(&mut self, cst: Cst, place: (Kind, Role), label: &str, roles: &[Role]) -> Lowered {
        self.node(cst, place, label, |this| {
            let mut children = named_children(cst).into_iter().enumerate();
            children.try_for_each(|(index, child)| this.expression(child, roles[index.min(roles.len() - 1)]))
        })
    }

    /// A node with a target and then values.
    fn binding(&mut self, cst: Cst, place: (Kind, Role)) -> Lowered {
        self.node(cst, place, "", |this| {
            named_children(cst)
                .into_iter()
                .enumerate()
                .try_for_each(|(index, child)| match index {
                    0 => this.target(child, Role::Target, Kind::Write),
                    _ => this.expression(child, Role::Value),
                })
        })
    }

    /// A node for `whole` that is named after `attribute` and has its object as first child.
    fn member(
        &mut self,
        whole: Cst,
        attribute: Cst,
        place: (Kind, Role),
        rest: impl FnOnce(&mut Self) -> Lowered,
    ) -> Lowered {
        let name = required(attribute, "attribute")?;
        self.node(whole, place, self.identifier(name), |this| {
            this.mark_token(name);
            this.field(attribute, "object", Role::Object)?;
            rest(this)
        })
    }

    fn call(&mut self, cst: Cst, role: Role) -> Lowered {
        let callee = required(cst, "function")?;
        let list = required(cst, "arguments")?;
        let arguments = |this: &mut Self| match list.kind() {
            "argument_list" => this.expressions(list, Role::Argument),
            _ => this.expression(list, Role::Argument),
        };
        if callee.kind() == "attribute" {
            return self.member(cst, callee, (Kind::Call, role), arguments);
        }
        self.node(cst, (Kind::Call, role), "", |this| {
            this.expression(callee, Role::Callee)?;
            arguments(this)
        })
    }

    fn slice(&mut self, cst: Cst, role: Role) -> Lowered {
        self.node(cst, (Kind::Slice, role), "", |this| {
            let mut bound = Role::Lower;
            for child in all_children(cst) {
                match child.kind() {
                    ":" => {
                        bound = if bound == Role::Lower {
                            Role::Upper
                        } else {
                            Role::Step
                        }
                    }
                    _ => this.expression(child, bound)?,
                }
            }
            Ok(())
        })
    }

    fn operation(&mut self, cst: Cst, (kind, role): (Kind, Role)) -> Lowered {
        // `not in` and `is not` may come as one child or as two of the same kind.
        let mut parts: Vec<(Cst, crate::Span)> = Vec::new();
        for child in all_children(cst) {
            match parts.last_mut() {
                Some((last, span)) if !last.is_named() && !child.is_named() => span.end = child.end_byte(),
                _ => parts.push((child, span_of(child))),
            }
        }
        if let [(left, _), (operator, token), (right, _)] = parts[..] {
            return self.node(cst, (kind, role), operator.kind(), |this| {
                this.tree.nodes[this.parent].token = token;
                if kind == Kind::Augmented {
                    this.target(left, Role::Target, Kind::Update)?;
                    return this.expression(right, Role::Value);
                }
                this.expression(left, Role::Left)?;
                this.expression(right, Role::Right)
            });
        }
        self.node(cst, (Kind::Chain, role), "", |this| {
            parts
                .into_iter()
                .try_for_each(|(part, token)| match part.is_named() {
                    true => this.expression(part, Role::Item),
                    false => this.node(part, (Kind::Operator, Role::Clause), part.kind(), |this| {
                        this.tree.nodes[this.parent].token = token;
                        Ok(())
                    }),
                })
        })
    }

    fn string(&mut self, cst: Cst, role: Role) -> Lowered {
        let pieces = if cst.kind() == "string" {
            vec![cst]
        } else {
            named_children(cst)
        };
        let (contents, fields): (Vec<Cst>, Vec<Cst>) = (pieces.into_iter().flat_map(named_children))
            .filter(|part| matches!(part.kind(), "string_content" | "interpolation"))
            .partition(|part| part.kind() == "string_content");
        let text: Vec<&str> = contents
            .iter()
            .map(|&content| &self.source[span_of(content)])
            .collect();
        self.node(cst, (Kind::String, role), label::words(&text.join(" ")), |this| {
            fields
                .into_iter()
                .try_for_each(|field| this.replacement_field(field))
        })
    }

    fn replacement_field(&mut self, cst: Cst) -> Lowered {
        self.field(cst, "expression", Role::Item)?;
        let nested = cst
            .child_by_field_name("format_specifier")
            .map(named_children)
            .unwrap_or_default();
        nested
            .into_iter()
            .try_for_each(|field| self.nested(field, |this| this.replacement_field(field)))
    }
}
