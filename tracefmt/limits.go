package tracefmt

// MaxSources is the most sources that one stream can have.
const MaxSources = 1<<16 - 1

// A segment's name table ends at either size. Both are far above the names of
// an ordinary trace, and small enough that a few tables fit in memory at once.
const (
	segmentNames = 1 << 18
	segmentBytes = 16 << 20
)
