// Package docs tests the manual: the README and the pages under docs.
//
// A block fenced as "console" is run, and must print what it shows. One fenced as
// "sh" needs the reader's own files or a terminal, and is not.
package docs
