package delivery

import "testing"

func TestSearchNearFindsTheAnswerFromAnyGuess(t *testing.T) {
	for n := range 40 {
		for want := 0; want <= n; want++ {
			for guess := -2; guess < n+2; guess++ {
				got := searchNear(n, guess, func(i int) bool {
					if i < 0 || i >= n {
						t.Fatalf("asked about %d of %d", i, n)
					}
					return i >= want
				})
				if got != want {
					t.Fatalf("from %d of %d: got %d, want %d", guess, n, got, want)
				}
			}
		}
	}
}
