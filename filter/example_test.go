package filter_test

import (
	"fmt"

	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func ExampleApply() {
	f, err := filter.New(filter.Spec{Include: filter.Criteria{TopicFilters: []string{"depot/gate/1/#"}}})
	if err != nil {
		panic(err)
	}
	counts := map[tracefmt.Type]int{}
	for e, err := range tracefmt.Events(filter.Apply(sim.New(sim.Incident()), f)) {
		if err != nil {
			panic(err)
		}
		counts[e.Type]++
	}
	fmt.Println(counts)
	// Output: map[PUBLISH:9 PUBACK:9]
}

func ExampleLiteral() {
	spec := filter.Spec{Whole: true, Include: filter.Criteria{Clients: []string{filter.Literal("pump[7].east")}}}
	fmt.Println(spec)
	// Output: --client 'pump\[7\]\.east' -x
}
