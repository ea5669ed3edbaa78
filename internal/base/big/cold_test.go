package big

import (
	"slices"
	"testing"
)

func TestColdListsAnIDUntilAnotherTakesItsPlace(t *testing.T) {
	var cold Cold[uint32]
	const rival = 7 + uint32(len(cold.recent))
	if got := cold.Among([]uint32{7, 0, 9, 7}); !slices.Equal(got, []uint32{7, 9}) {
		t.Errorf("at first: %v", got)
	}
	if got := cold.Among([]uint32{9, rival, 7}); !slices.Equal(got, []uint32{rival, 7}) {
		t.Errorf("later: %v", got)
	}
}
