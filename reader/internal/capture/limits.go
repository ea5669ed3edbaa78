package capture

import "time"

const (
	// maxFrame is far above the 256 KiB that capture tools keep of a frame.
	maxFrame = 4 << 20
	// maxPacket is how much of one MQTT packet is kept. The rest is cut.
	maxPacket = 32 << 20
	// maxBuffered bounds the unfinished packets and waiting segments of all
	// connections. Past it packets are cut to minKept bytes and holes are given up.
	maxBuffered = 48 << 20
	minKept     = 256
	// maxOpening is the longest PROXY header.
	maxOpening = 16 + 1<<16
	// maxTrial is the largest packet at which reading resumes after a hole, which
	// bounds what bytes that only look like a header can swallow.
	maxTrial = 4 << 20

	// maxConns is how many connections are followed at once.
	maxConns = 200_000
	// maxEnded is how many ended connections are remembered, so that their
	// repeated segments are not taken for new ones.
	maxEnded = 8192
	// maxBrokers is how many brokers are told apart.
	maxBrokers = 1024

	// maxWaiting is how many segments of one direction may wait behind a hole.
	maxWaiting = 4096
	// reorderWindow is how long, by the capture's clock, a frame that was
	// acknowledged may still turn up.
	reorderWindow = 500 * time.Millisecond
	// Events wait for a connection to be understood until either size is reached,
	// or on live input for liveWait.
	maxQueued      = 1 << 16
	maxQueuedBytes = 16 << 20
	liveWait       = 300 * time.Millisecond
)
