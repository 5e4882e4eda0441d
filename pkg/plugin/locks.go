package plugin

import "sync"

// claimLocks has one mutex for each claim that is being worked on. A fixed
// number of hashed mutexes would make a claim wait for another's disk.
type claimLocks struct {
	mu    sync.Mutex
	locks map[string]*claimLock
}

type claimLock struct {
	sync.Mutex
	users int
}

func (c *claimLocks) lock(uid string) (unlock func()) {
	c.mu.Lock()
	if c.locks == nil {
		c.locks = map[string]*claimLock{}
	}
	l := c.locks[uid]
	if l == nil {
		l = &claimLock{}
		c.locks[uid] = l
	}
	l.users++
	c.mu.Unlock()

	l.Lock()
	return func() {
		l.Unlock()
		c.mu.Lock()
		defer c.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(c.locks, uid)
		}
	}
}
