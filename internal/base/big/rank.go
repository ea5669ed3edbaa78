package big

import "slices"

// Rank returns a sorted list with v in its place, cut to its first n. It picks the first few of very many.
func Rank[T any](top []T, v T, n int, compare func(a, b T) int) []T {
	if len(top) == n && compare(v, top[n-1]) > 0 {
		return top
	}
	place, _ := slices.BinarySearchFunc(top, v, compare)
	top = slices.Insert(top, place, v)
	return top[:min(len(top), n)]
}
