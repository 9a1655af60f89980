//! What a lane has accepted and not yet done, and whether it has room for more.
//!
//! Time is counted in work: a function costs its size. Each request is due after twice its own cost, and
//! the earliest due runs first. So a request waits in proportion to its size, and none waits for ever.

use std::collections::BTreeMap;

/// A request is due after this many times its cost.
const PATIENCE: u64 = 2;
/// And after about a function more for each worker, so that there is always one to take up.
const PATIENCE_PER_WORKER: u64 = 1000;
/// However large a request is, it takes no more than this part of a lane's room.
const SHARES: usize = 8;

/// A request's place in a lane. Earlier ones are served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    due: u64,
    number: u64,
}

struct Remaining {
    cost: u64,
    functions: usize,
}

pub(crate) struct Backlog {
    /// The cost of all that has been done.
    clock: u64,
    tickets: u64,
    requests: BTreeMap<Ticket, Remaining>,
    /// The costs of the requests that are still being prepared.
    expected: Vec<u64>,
    /// How many functions count against the capacity.
    load: usize,
    capacity: usize,
    workers: u64,
}

impl Backlog {
    pub fn new(capacity: usize, workers: usize) -> Self {
        Self {
            clock: 0,
            tickets: 0,
            requests: BTreeMap::new(),
            expected: Vec::new(),
            load: 0,
            capacity,
            workers: workers as u64,
        }
    }

    /// It does not depend on a request's size, so a large one has the same chance as any other.
    pub fn has_room(&self) -> bool {
        self.load < self.capacity.max(1)
    }

    fn due(&self, cost: u64) -> u64 {
        self.clock + cost * PATIENCE + PATIENCE_PER_WORKER * self.workers
    }

    /// Whether a request of this cost would be done when it is due, and make no other late.
    pub fn has_time_for(&self, cost: u64) -> bool {
        self.has_time_after(0, cost)
    }

    /// The same, if the requests that are expected come first.
    pub fn has_time_after_expected(&self, cost: u64) -> bool {
        self.has_time_after(self.expected.iter().sum(), cost)
    }

    fn has_time_after(&self, ahead: u64, cost: u64) -> bool {
        let due = self.due(cost);
        let mut done = self.clock + ahead + cost;
        self.requests.iter().all(|(ticket, remaining)| {
            done += remaining.cost;
            done <= ticket.due.max(due)
        })
    }

    /// Whether nothing waits or is expected, or only what is far larger and can spare the time. No size is favoured for an
    /// empty lane.
    pub fn is_free_for(&self, cost: u64) -> bool {
        let waiting = self.requests.values().map(|remaining| &remaining.cost);
        waiting
            .chain(&self.expected)
            .all(|&other| other >= cost * SHARES as u64)
            && self.has_time_for(cost)
    }

    pub fn expect(&mut self, cost: u64) {
        self.expected.push(cost);
    }

    /// A request that was expected has been added, or will not come.
    pub fn forget(&mut self, cost: u64) {
        let place = self.expected.iter().position(|&other| other == cost);
        self.expected.swap_remove(place.expect("it was expected"));
    }

    /// For a request of this cost, whose functions are then added one by one.
    ///
    /// If there is no time for it, it is due as if the work ahead of it were its own. So a burst does not become overdue,
    /// which would put it ahead of every small request that follows.
    pub fn ticket(&mut self, cost: u64) -> Ticket {
        let mut total = cost;
        if !self.has_time_for(cost) {
            for (ticket, remaining) in &self.requests {
                if ticket.due > self.due(total) {
                    break;
                }
                total += remaining.cost;
            }
        }
        self.tickets += 1;
        Ticket {
            due: self.due(total),
            number: self.tickets,
        }
    }

    pub fn add(&mut self, ticket: Ticket, cost: u64) {
        let share = self.share();
        let remaining = self.requests.entry(ticket).or_insert(Remaining {
            cost: 0,
            functions: 0,
        });
        self.load += usize::from(remaining.functions < share);
        remaining.functions += 1;
        remaining.cost += cost;
    }

    /// One function has been answered, or withdrawn.
    pub fn remove(&mut self, ticket: Ticket, cost: u64) {
        let share = self.share();
        let remaining = self.requests.get_mut(&ticket).expect("it was added");
        remaining.functions -= 1;
        remaining.cost -= cost;
        self.load -= usize::from(remaining.functions < share);
        self.clock += cost;
        if remaining.functions == 0 {
            self.requests.remove(&ticket);
        }
    }

    fn share(&self) -> usize {
        self.capacity.div_ceil(SHARES).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accept(backlog: &mut Backlog, functions: u64) -> Ticket {
        let ticket = backlog.ticket(functions * 1000);
        (0..functions).for_each(|_| backlog.add(ticket, 1000));
        ticket
    }

    #[test]
    fn a_small_request_goes_first_until_a_large_one_is_due() {
        let mut backlog = Backlog::new(80, 1);
        let large = accept(&mut backlog, 100);
        let overtakes = |_: &u32| {
            let small = accept(&mut backlog, 1);
            backlog.remove(small, 1000);
            small < large
        };
        assert_eq!((0..1000).take_while(overtakes).count(), 198);
    }

    #[test]
    fn a_small_request_goes_first_at_any_time_in_a_burst() {
        let mut backlog = Backlog::new(80, 1);
        let burst = [(); 8].map(|()| accept(&mut backlog, 100));
        for large in burst {
            for _ in 0..100 {
                assert!(backlog.ticket(400) < large);
                backlog.remove(large, 1000);
            }
        }
    }

    #[test]
    fn a_lane_is_free_when_it_is_empty_and_else_only_for_what_is_far_smaller() {
        let mut backlog = Backlog::new(80, 1);
        let costs = [10_000, 70_000, 500_000];
        assert_eq!(costs.map(|cost| backlog.is_free_for(cost)), [true; 3]);
        accept(&mut backlog, 100);
        assert_eq!(costs.map(|cost| backlog.is_free_for(cost)), [true, false, false]);
    }

    #[test]
    fn a_request_that_is_still_being_prepared_keeps_others_of_its_size_out() {
        let mut backlog = Backlog::new(80, 1);
        backlog.expect(100_000);
        assert_eq!(
            [10_000, 100_000].map(|cost| backlog.is_free_for(cost)),
            [true, false]
        );
        backlog.forget(100_000);
        assert!(backlog.is_free_for(100_000));
    }

    #[test]
    fn there_is_time_only_for_what_makes_nothing_late() {
        let mut backlog = Backlog::new(80, 1);
        accept(&mut backlog, 100);
        accept(&mut backlog, 100);
        let costs = [1000, 2000, 100_000, 200_000];
        assert_eq!(
            costs.map(|cost| backlog.has_time_for(cost)),
            [true, false, false, true]
        );
    }

    #[test]
    fn room_is_taken_by_eight_requests_of_any_size_and_comes_back() {
        let mut backlog = Backlog::new(80, 1);
        let tickets = Vec::from_iter(std::iter::from_fn(|| {
            backlog.has_room().then(|| accept(&mut backlog, 500))
        }));
        assert_eq!(tickets.len(), 8);
        (0..500).for_each(|_| backlog.remove(tickets[0], 1000));
        assert!(backlog.has_room() && backlog.load == 70);
    }
}
