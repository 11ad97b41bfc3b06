package sim

// cluster is blocks that are resident together, and can read each other's shared
// memory. A launch with no clusters has one for each block.
type cluster struct {
	// By rank: the cluster's barriers that a block has come to, and its shared
	// memory, which is nil once it has ended.
	arrivals []int
	shared   [][]*Buffer
}

// remoteShift is where an address in another block's shared memory has 1 + that
// block's rank.
const remoteShift = 27

// Remote is the address at which a block of the cluster has a shared element.
func Remote(address, rank uint64) uint64 { return address | (rank+1)<<remoteShift }

func (m *Machine) clusterSize() int { return max(m.Cluster[0]*m.Cluster[1], 1) }

// members lists the blocks of the cluster that a block is in, by rank.
func (m *Machine) members(id int) (ids []int) {
	if m.clusterSize() == 1 || m.sample != nil {
		return []int{id}
	}
	x, y := id%m.Grid[0], id/m.Grid[0]
	for rank := range m.clusterSize() {
		ids = append(ids, x-x%m.Cluster[0]+rank%m.Cluster[0]+(y-y%m.Cluster[1]+rank/m.Cluster[0])*m.Grid[0])
	}
	return ids
}

func (m *Machine) startCluster(id int) (blocks []*block) {
	c := new(cluster)
	for rank, member := range m.members(id) {
		b := m.startBlock(member)
		b.cluster, b.rank, b.passed = c, rank, 0
		blocks, c.arrivals, c.shared = append(blocks, b), append(c.arrivals, 0), append(c.shared, b.shared)
	}
	return blocks
}

// meetCluster reports whether every block has come to the barrier that this one is at.
func (b *block) meetCluster(orders bool) bool {
	if arrivals := b.cluster.arrivals; arrivals[b.rank] == b.passed {
		arrivals[b.rank]++
		b.moved = true
	}
	for _, arrivals := range b.cluster.arrivals {
		if arrivals <= b.passed {
			return false
		}
	}
	// The blocks all pass the same barriers, so their epochs agree.
	if b.passed++; orders {
		b.order.met = b.order.epoch + 1
	}
	return true
}

// sharedOf is the shared memory that an address is in.
func (b *block) sharedOf(address uint64) []*Buffer {
	switch rank := int(address>>remoteShift) - 1; {
	case rank < 0 || b.sample != nil:
		return b.shared
	case rank < len(b.cluster.shared):
		return b.cluster.shared[rank]
	}
	return nil
}
