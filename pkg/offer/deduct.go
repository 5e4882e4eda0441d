package allocatable

import (
	"math/bits"
	"sort"
)

// shareOut deducts bytes, in whole units, in proportion to what each account has
// left. It returns the part that they could not give.
func shareOut(accounts []*Account, reason Reason, bytes, unit int64) (owed int64) {
	rest := allocatableOf(accounts) / unit
	cut := min(bytes/unit, rest)
	owed = max(bytes-rest*unit, 0)
	for _, account := range accounts {
		if cut <= 0 {
			break
		}
		has := account.Allocatable / unit
		// The product of two byte counts overflows 64 bits.
		hi, lo := bits.Mul64(uint64(cut), uint64(has))
		share, _ := bits.Div64(hi, lo, uint64(rest))
		rest, cut = rest-has, cut-int64(share)
		account.deduct(Deduction{Reason: reason, Amount: int64(share) * unit})
	}
	return owed
}

// levelDown deducts whole units from the largest accounts, until all together
// have no more than limit.
func levelDown(accounts []*Account, reason Reason, limit, unit int64) {
	cappedAt := func(level int) (units int64) {
		for _, account := range accounts {
			units += min(account.Allocatable/unit, int64(level))
		}
		return units
	}
	limit /= unit
	level := sort.Search(int(limit), func(level int) bool { return cappedAt(level+1) > limit })
	spare := limit - cappedAt(level)
	for _, account := range accounts {
		excess := max(account.Allocatable/unit-int64(level), 0)
		if excess > 0 && spare > 0 {
			excess, spare = excess-1, spare-1
		}
		account.deduct(Deduction{Reason: reason, Amount: excess * unit})
	}
}

func allocatableOf(accounts []*Account) (sum int64) {
	for _, account := range accounts {
		sum += account.Allocatable
	}
	return sum
}
