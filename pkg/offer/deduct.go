package offer

import (
	"math/bits"
	"sort"
)

// deductInProportion spreads a deduction of the given number of bytes over the accounts of several NUMA nodes. The part
// that is deducted from each [Account] is in proportion to its Allocatable, and is a multiple of "unit" bytes. It
// returns the bytes that it could not deduct because the accounts had too little left.
func deductInProportion(accounts []*Account, reason Reason, bytes, unit int64) (missing int64) {
	rest := allocatableOf(accounts) / unit
	cut := min(bytes/unit, rest)
	missing = max(bytes-rest*unit, 0)
	for _, account := range accounts {
		if cut <= 0 {
			break
		}
		has := account.Allocatable / unit
		// This computes cut*has/rest in 128 bits, because the product may overflow 64.
		hi, lo := bits.Mul64(uint64(cut), uint64(has))
		share, _ := bits.Div64(hi, lo, uint64(rest))
		rest, cut = rest-has, cut-int64(share)
		account.deduct(Deduction{Reason: reason, Amount: int64(share) * unit})
	}
	return missing
}

// deductFromLargest deducts from the accounts of several NUMA nodes until the sum of their Allocatable is at most
// "limit" bytes. Each deduction is a multiple of "unit" bytes. It always takes from the [Account] that has the most
// left: with a limit of 8, amounts of 10 and 2 become 6 and 2.
func deductFromLargest(accounts []*Account, reason Reason, limit, unit int64) {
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
