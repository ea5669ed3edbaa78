package merge

import "github.com/msgtrace/msgtrace/tracefmt"

// AheadAtOnce is Streams with Options.Ahead, as if a trial had shown it to help.
func AheadAtOnce(streams ...tracefmt.Stream) tracefmt.Stream {
	a := Streams(Options{Ahead: true}, streams...).(*ahead)
	a.start()
	return a
}
