package merge

import "github.com/msgtrace/msgtrace/tracefmt"

// records joins the streams whose order means nothing.
func records(streams []tracefmt.Stream) tracefmt.Stream { return interleave(streams) }
