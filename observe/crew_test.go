package observe

import (
	"strings"
	"testing"
)

func TestAPanicOfTheCrewReachesWhoeverWaits(t *testing.T) {
	c := newCrew()
	c.start(func() { panic("broken stage") })
	defer func() {
		if got, _ := recover().(error); got == nil || !strings.Contains(got.Error(), "broken stage") {
			t.Errorf("recovered %v", got)
		}
	}()
	receive(c, make(chan struct{}))
}
