//! Disjoint sets of small numbers.

#[derive(Default)]
pub struct UnionFind(Vec<u32>);

impl UnionFind {
    /// The least member of the set that holds `member`.
    pub fn find(&mut self, mut member: u32) -> u32 {
        self.0.extend(self.0.len() as u32..=member);
        while self.0[member as usize] != member {
            let grandparent = self.0[self.0[member as usize] as usize];
            self.0[member as usize] = grandparent;
            member = grandparent;
        }
        member
    }

    pub fn join(&mut self, one: impl Into<u32>, other: impl Into<u32>) {
        let (one, other) = (self.find(one.into()), self.find(other.into()));
        self.0[one.max(other) as usize] = one.min(other);
    }
}
