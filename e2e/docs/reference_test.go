package docs

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func help(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.CommandContext(t.Context(), program, append(args, "--help")...).Output()
	must(t, err)
	return string(text)
}

func flagsIn(t *testing.T, help string) []string {
	t.Helper()
	flags := captures(`(?m)^  (?:-\w,|   ) (--[\w-]+)`, help)
	if len(flags) == 0 {
		t.Fatalf("no flags in\n%s", help)
	}
	return flags
}

// documented returns the flags that begin a row of a table.
func documented(p page) []string { return captures("(?m)^\\| `(?:-\\w, )?(--[\\w-]+)", p.text) }

func requireAll(t *testing.T, wanted, in []string, complaint string) {
	t.Helper()
	for _, name := range wanted {
		if !slices.Contains(in, name) {
			t.Errorf("%s %s", complaint, name)
		}
	}
}

func TestReferencesAgreeWithHelp(t *testing.T) {
	catPage, statPage := readPage(t, inCheckout(t, "docs/tracecat.md")), readPage(t, inCheckout(t, "docs/tracestat.md"))
	catFlags := flagsIn(t, help(t, "tracecat"))
	requireAll(t, catFlags, documented(catPage), "tracecat.md lacks")
	requireAll(t, documented(catPage), catFlags, "tracecat has no")

	_, list, _ := strings.Cut(help(t, "tracestat"), "\nCommands")
	list, _, _ = strings.Cut(list, "\n\n")
	commands := captures(`(?m)^  (\w+)`, list)
	requireAll(t, commands, statPage.anchors(), "tracestat.md has no heading")
	var statFlags []string
	for _, command := range commands {
		statFlags = append(statFlags, flagsIn(t, help(t, "tracestat", command))...)
	}
	// The filters and input flags are described once, on tracecat's page.
	requireAll(t, statFlags, append(documented(statPage), catFlags...), "tracestat.md lacks")
	requireAll(t, documented(statPage), statFlags, "tracestat has no")
}
