// Command tracestat summarises and diagnoses message-broker traces.
// Run it with --help for examples.
package main

import (
	"github.com/msgtrace/msgtrace/internal/cli"
	"github.com/msgtrace/msgtrace/internal/stat"
)

func main() { cli.Main("tracestat", stat.Run) }
