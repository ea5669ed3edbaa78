package reader

import (
	"github.com/msgtrace/msgtrace/reader/internal/source"
)

// formats are tried in order, so one with a surer sign comes before a looser one.
var formats = []*source.Format{}
