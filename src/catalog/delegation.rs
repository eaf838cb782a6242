//! The graph of which agent lists which under `agents`, for finding delegation cycles.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Index;
use crate::definition::{Agent, Origin, Roster};

/// A directed graph with a node for each agent, numbered as in the catalog.
pub struct DelegationGraph {
    /// The node of each agent, by its file and line.
    nodes: HashMap<(Arc<Path>, u32), usize>,
    /// For each node, the nodes that it lists, in ascending order.
    callees: Vec<Vec<usize>>,
    /// For each node, its strongly connected component: a number that it shares with the nodes
    /// that it can both reach and be reached from.
    components: Vec<usize>,
}

impl DelegationGraph {
    pub(super) fn new(agents: &Index<Agent>) -> Self {
        let mut nodes = HashMap::new();
        for (node, entry) in agents.entries.iter().enumerate() {
            nodes.entry(key(&entry.origin)).or_insert(node);
        }
        let mut callees = Vec::new();
        for entry in &agents.entries {
            let mut listed = Vec::new();
            if let Roster::Only(names) = &entry.parsed().roster {
                for callee in names.iter().filter_map(|name| agents.find(&name.value)) {
                    listed.extend(nodes.get(&key(&callee.origin)));
                }
            }
            listed.sort_unstable();
            callees.push(listed);
        }
        Self {
            nodes,
            components: components(&callees),
            callees,
        }
    }

    /// Returns whether a chain of `agents` lists leads from the agent at `from` to the one at `to`.
    pub fn leads(&self, from: &Origin, to: &Origin) -> bool {
        let (Some(&from), Some(&to)) = (self.nodes.get(&key(from)), self.nodes.get(&key(to)))
        else {
            return false;
        };
        if self.callees[to].binary_search(&from).is_ok() {
            return self.components[from] == self.components[to];
        }
        // The name is not in the saved file, but in a draft.
        let mut visited = vec![false; self.callees.len()];
        post_order(&self.callees, from, &mut visited).contains(&to)
    }
}

fn key(origin: &Origin) -> (Arc<Path>, u32) {
    (origin.path.clone(), origin.line)
}

/// Finds the strongly connected components with Kosaraju's algorithm, in linear time.
fn components(edges: &[Vec<usize>]) -> Vec<usize> {
    let mut reversed = vec![Vec::new(); edges.len()];
    let mut order = Vec::new();
    let mut visited = vec![false; edges.len()];
    for (node, targets) in edges.iter().enumerate() {
        for &target in targets {
            reversed[target].push(node);
        }
        order.extend(post_order(edges, node, &mut visited));
    }

    let mut components = vec![0; edges.len()];
    visited.fill(false);
    for root in order.into_iter().rev() {
        for node in post_order(&reversed, root, &mut visited) {
            components[node] = root;
        }
    }
    components
}

/// Returns the unvisited nodes that can be reached from `start`, each after those below it.
fn post_order(edges: &[Vec<usize>], start: usize, visited: &mut [bool]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut stack = Vec::new();
    if !visited[start] {
        visited[start] = true;
        stack.push((start, edges[start].iter()));
    }
    while let Some((node, targets)) = stack.last_mut() {
        if let Some(&target) = targets.find(|&&target| !visited[target]) {
            visited[target] = true;
            stack.push((target, edges[target].iter()));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::components;

    #[test]
    fn only_nodes_on_a_common_cycle_share_a_component() {
        // 0 leads into the cycle of 1, 2 and 3, which leads into that of 4 and 5.
        let edges = [
            vec![1],
            vec![2],
            vec![3, 4],
            vec![1],
            vec![5],
            vec![4],
            vec![],
        ];
        assert_eq!(components(&edges), [0, 1, 1, 1, 4, 4, 6]);
    }

    #[test]
    fn a_long_cycle_is_found_whole() {
        let edges: Vec<_> = (0..50_000).map(|node| vec![(node + 1) % 50_000]).collect();
        assert!(components(&edges).iter().all(|&component| component == 0));
    }
}
