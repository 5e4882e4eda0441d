package convert

// These helpers are exported for span_test.go. That test is outside the package because it imports the simulator,
// which depends on this package.
var (
	Containers  = containers
	MustConvert = mustConvert
	PodOf       = podOf
)
