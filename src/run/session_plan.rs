//! A session's plan, and what is needed to make it again when the user trusts more of it.

use std::sync::{Arc, Mutex};

use crate::catalog::Catalog;
use crate::definition::Agent;
use crate::error::Result;
use crate::plan::Plan;
use crate::sync::Locked;

/// The plan by which a session runs. Edits to definitions do not change it; only trust does.
pub struct SessionPlan {
    lineage: Lineage,
    /// The plan, and the catalog from which it was made.
    current: Mutex<(Arc<Plan>, Arc<Catalog>)>,
}

/// The agents from which a plan is merged, each as it was when its session began.
#[derive(Clone)]
struct Lineage {
    /// The outermost agent, or `None` for the active profile.
    first: Option<Arc<Agent>>,
    descendants: Vec<Arc<Agent>>,
}

impl SessionPlan {
    /// Plans a run's root session: the last of `agents` under the others, or else the profile.
    pub fn root(agents: Vec<Arc<Agent>>, catalog: Arc<Catalog>) -> Result<Self> {
        let mut agents = agents.into_iter();
        let lineage = Lineage {
            first: agents.next(),
            descendants: agents.collect(),
        };
        let plan = lineage.plan(&catalog)?;
        Ok(Self::new(lineage, plan, catalog))
    }

    /// Plans `agent` as a child of this session.
    pub fn child(&self, agent: Agent, catalog: Arc<Catalog>) -> Result<Self> {
        let plan = self.get().child(&agent, &catalog)?;
        let mut lineage = self.lineage.clone();
        lineage.descendants.push(Arc::new(agent));
        Ok(Self::new(lineage, plan, catalog))
    }

    pub fn get(&self) -> Arc<Plan> {
        self.current.locked().0.clone()
    }

    /// The catalog from which the plan was made.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.current.locked().1.clone()
    }

    /// The session's own agent as it was written or, for a profile, its layers folded.
    pub fn agent(&self) -> Arc<Agent> {
        match self
            .lineage
            .descendants
            .last()
            .or(self.lineage.first.as_ref())
        {
            Some(agent) => agent.clone(),
            None => self.get().agent.clone(),
        }
    }

    /// Plans the same agents under a newer catalog. No restriction of the old plan is lost.
    pub fn replan(&self, catalog: Arc<Catalog>) -> Result<()> {
        let mut plan = self.lineage.plan(&catalog)?;
        plan.keep_restrictions(&self.get());
        *self.current.locked() = (Arc::new(plan), catalog);
        Ok(())
    }

    fn new(lineage: Lineage, plan: Plan, catalog: Arc<Catalog>) -> Self {
        Self {
            lineage,
            current: Mutex::new((Arc::new(plan), catalog)),
        }
    }
}

impl Lineage {
    fn plan(&self, catalog: &Catalog) -> Result<Plan> {
        let mut plan = match &self.first {
            Some(agent) => Plan::root(agent, catalog)?,
            None => Plan::profile(catalog)?,
        };
        for agent in &self.descendants {
            plan = plan.child(agent, catalog)?;
        }
        Ok(plan)
    }
}
