package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/msgtrace/msgtrace/fixtures"
)

func TestDeliveriesAgreeWithTheBroker(t *testing.T) {
	truth := fixtures.MosquittoTruth("fanout")
	sent, missed, dropped := map[string]int{}, map[string]int{}, 0
	for _, m := range truth.Messages {
		for _, to := range m.DeliveredTo {
			sent[to.Client]++
		}
		for _, client := range m.DroppedFor {
			missed[client]++
			dropped++
		}
	}
	redacted := filepath.Join(t.TempDir(), "redacted.trace")
	output(t, "", "tracecat", "--redact", truth.CapturePath, "-o", redacted)
	type answer struct {
		Deliveries []struct {
			Subscriber   string
			Sent, Missed int
		}
	}
	for _, path := range []string{truth.CapturePath, truth.LogPath, redacted} {
		rows := decode[answer](t, output(t, "", "tracestat", "deliveries", "--json", path)).Deliveries
		for _, row := range rows {
			if path != redacted && (row.Sent != sent[row.Subscriber] || row.Missed != missed[row.Subscriber]) {
				t.Errorf("%s: %+v", path, row)
			}
		}
		listed := decode[answer](t, output(t, "", "tracestat", "deliveries", "--missing", "--json", path)).Deliveries
		if len(rows) != len(sent) || len(listed) != dropped {
			t.Errorf("%s: %d subscribers and %d missing messages, want %d and %d", path, len(rows), len(listed), len(sent), dropped)
		}
	}
	screen := output(t, "", "tracestat", "deliveries", "--reason", "offline-qos0", "-c", "night", truth.LogPath)
	if strings.Count(screen, "offline_qos0") != truth.Facts.Dropped["night-shift qos0"] {
		t.Errorf("--reason gives\n%s", screen)
	}
}
