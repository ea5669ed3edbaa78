package analyze

// grown returns s with zeros added, if it has fewer than n elements.
func grown[T any](s []T, n int) []T { return append(s, make([]T, max(0, n-len(s)))...) }

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
