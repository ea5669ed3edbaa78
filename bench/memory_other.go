//go:build !unix

package main

import "os"

// peakMemory returns 0, for unknown: os.ProcessState does not tell it here.
func peakMemory(*os.ProcessState) int64 { return 0 }
