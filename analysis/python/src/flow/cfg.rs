//! The control-flow graph between statements and the names in them.

use crate::{Kind, NodeId, Role, Tree};

/// A node of the tree, or one of the joins that are numbered after them.
pub(super) type CfgPoint = usize;

pub(super) struct Cfg {
    pub predecessors: Vec<Vec<CfgPoint>>,
    pub successors: Vec<Vec<CfgPoint>>,
}

impl Cfg {
    pub fn build(tree: &Tree) -> Self {
        let points = vec![Vec::new(); tree.nodes().len()];
        let cfg = Self {
            predecessors: points.clone(),
            successors: points,
        };
        let mut builder = CfgBuilder {
            tree,
            cfg,
            frontier: Vec::new(),
            loops: Vec::new(),
            visited: Vec::new(),
        };
        builder.walk(0);
        builder.cfg
    }
}

struct Loop {
    head: CfgPoint,
    breaks: Vec<CfgPoint>,
}

struct CfgBuilder<'a> {
    tree: &'a Tree,
    cfg: Cfg,
    /// The points that control can have just left.
    frontier: Vec<CfgPoint>,
    loops: Vec<Loop>,
    /// Every point so far. Any of those in a `try` may raise.
    visited: Vec<CfgPoint>,
}

impl CfgBuilder<'_> {
    /// Sends the frontier to `point`, leaving it empty.
    fn jump(&mut self, point: CfgPoint) {
        for from in self.frontier.drain(..) {
            self.cfg.predecessors[point].push(from);
            self.cfg.successors[from].push(point);
        }
    }

    fn visit(&mut self, point: CfgPoint) {
        self.jump(point);
        self.frontier.push(point);
        self.visited.push(point);
    }

    fn join(&mut self) -> CfgPoint {
        let point = self.cfg.predecessors.len();
        self.cfg.predecessors.push(Vec::new());
        self.cfg.successors.push(Vec::new());
        self.visit(point);
        point
    }

    fn walk_in(&mut self, id: NodeId, roles: &[Role]) {
        for &role in roles {
            self.tree.children_in(id, role).for_each(|child| self.walk(child));
        }
    }

    /// Walks a branch, gives its exits, and leaves the frontier as it was.
    fn branch(&mut self, id: NodeId, roles: &[Role]) -> Vec<CfgPoint> {
        let before = self.frontier.clone();
        self.walk_in(id, roles);
        std::mem::replace(&mut self.frontier, before)
    }

    fn merge(&mut self, exits: Vec<CfgPoint>) {
        self.frontier.extend(exits);
        self.frontier.sort_unstable();
        self.frontier.dedup();
    }

    fn walk(&mut self, id: NodeId) {
        let tree = self.tree;
        let node = &tree[id];
        if node.role.is_statement() || node.kind.is_name() {
            self.visit(id);
        }
        match node.kind {
            Kind::Parameter => {} // its default is evaluated with the definition
            Kind::Assign | Kind::Augmented | Kind::Walrus => self.walk_in(id, &[Role::Value, Role::Target]),
            Kind::Function | Kind::Lambda => self.function(id),
            Kind::Class => self.walk_in(id, &[Role::Header, Role::Body, Role::Target]),
            Kind::If | Kind::Match => self.choice(id),
            Kind::Conditional => {
                self.walk_in(id, &[Role::Condition]);
                let taken = self.branch(id, &[Role::Left]);
                self.walk_in(id, &[Role::Right]);
                self.merge(taken);
            }
            Kind::Boolean => {
                self.walk_in(id, &[Role::Left]);
                let taken = self.branch(id, &[Role::Right]);
                self.merge(taken);
            }
            Kind::For | Kind::While => self.repeat(id),
            Kind::Comprehension => self.comprehension(id),
            Kind::Try => self.attempt(id),
            Kind::Break => {
                let exits = std::mem::take(&mut self.frontier);
                if let Some(innermost) = self.loops.last_mut() {
                    innermost.breaks.extend(exits);
                }
            }
            Kind::Continue => {
                if let Some(innermost) = self.loops.last() {
                    self.jump(innermost.head);
                }
            }
            _ => tree.children(id).for_each(|child| self.walk(child)),
        }
        if matches!(node.kind, Kind::Return | Kind::Raise) {
            self.frontier.clear();
        }
    }

    fn function(&mut self, id: NodeId) {
        self.walk_in(id, &[Role::Header]);
        for parameter in self.tree.children_in(id, Role::Parameter) {
            self.walk_in(parameter, &[Role::Default]);
        }
        self.walk_in(id, &[Role::Target]);
        let loops = std::mem::take(&mut self.loops);
        let visited = self.visited.len();
        self.branch(id, &[Role::Parameter, Role::Body, Role::Result]);
        self.loops = loops;
        self.visited.truncate(visited);
    }

    fn choice(&mut self, id: NodeId) {
        self.walk_in(id, &[Role::Condition, Role::Value]);
        let mut exits = if self.tree[id].kind == Kind::If {
            self.branch(id, &[Role::Body])
        } else {
            Vec::new()
        };
        for clause in self.tree.children_in(id, Role::Branch) {
            self.visit(clause);
            self.walk_in(clause, &[Role::Target, Role::Condition]);
            exits.extend(self.branch(clause, &[Role::Body]));
        }
        self.walk_in(id, &[Role::Else]);
        self.merge(exits);
    }

    fn repeat(&mut self, id: NodeId) {
        self.walk_in(id, &[Role::Value]);
        let head = self.join();
        self.walk_in(id, &[Role::Condition]);
        let endless = self.tree.child(id, Role::Condition).is_some_and(|condition| {
            matches!(
                (self.tree[condition].kind, &*self.tree[condition].label),
                (Kind::Constant, "true") | (Kind::Number, "1")
            )
        });
        let finished = if endless {
            Vec::new()
        } else {
            self.frontier.clone()
        };
        self.loops.push(Loop {
            head,
            breaks: Vec::new(),
        });
        self.walk_in(id, &[Role::Target, Role::Body]);
        self.jump(head);
        let breaks = self
            .loops
            .pop()
            .map(|innermost| innermost.breaks)
            .unwrap_or_default();
        self.frontier = finished;
        self.walk_in(id, &[Role::Else]);
        self.merge(breaks);
    }

    fn comprehension(&mut self, id: NodeId) {
        let mut head = None;
        for clause in self.tree.children_in(id, Role::Clause) {
            self.walk_in(clause, &[Role::Value, Role::Condition]);
            head = head.or_else(|| Some(self.join()));
            self.walk_in(clause, &[Role::Target]);
        }
        self.walk_in(id, &[Role::Result]);
        if let Some(head) = head {
            self.jump(head);
            self.frontier.push(head);
        }
    }

    fn attempt(&mut self, id: NodeId) {
        let start = self.visited.len() - 1;
        self.walk_in(id, &[Role::Body]);
        let completed = std::mem::replace(&mut self.frontier, self.visited[start..].to_vec());
        let raised = self.join();
        self.frontier = completed;
        self.walk_in(id, &[Role::Else]);
        for handler in self.tree.children_in(id, Role::Branch) {
            let exits = std::mem::replace(&mut self.frontier, vec![raised]);
            self.walk(handler);
            self.merge(exits);
        }
        if self.tree.child(id, Role::Finally).is_some() {
            self.merge(self.visited[start..].to_vec());
            self.join();
            self.walk_in(id, &[Role::Finally]);
        }
    }
}
