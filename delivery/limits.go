package delivery

const (
	// recentMessages is how many of the latest messages a copy can be linked to,
	// where the trace does not show the subscription behind it.
	recentMessages = 1 << 17
	// maxExpected is how many copies can be expected at once. Past it, the older half
	// get their verdict as things stand.
	maxExpected = 1 << 19
	// keptTopics is how many new topics, at least, are taken before those of no more use are dropped.
	keptTopics = 48_000
	// maxEarly bounds the copies that wait for an origin, in traces that hold no publishers.
	maxEarly = 1 << 16

	// shortSearch is how many messages any search may look at. Each copy earns as
	// many steps of credit for longer ones, so that the total stays linear.
	shortSearch = 64
	// rivalSearch is how far past a fitting message a second one is looked for.
	rivalSearch = 8
)
