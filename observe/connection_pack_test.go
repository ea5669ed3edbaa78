package observe

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// fill gives each exported field a value, so that one that the packer does not know fails the test.
func fill(v reflect.Value, rng *rand.Rand) {
	numbers := []int64{0, 1, 2, 3, -1, int64(tracefmt.NoTime), rng.Int64N(1 << 62)}
	n := numbers[rng.IntN(len(numbers))]
	switch {
	case !v.CanSet():
	case v.CanInt():
		v.SetInt(n)
	case v.CanUint():
		v.SetUint(uint64(n))
	case v.Kind() == reflect.Bool:
		v.SetBool(n&1 == 1)
	case v.Kind() == reflect.String:
		v.SetString(strconv.FormatInt(n, 10))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), rng)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, rng)
		}
	default:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			fill(v.Index(i), rng)
		}
	}
}

func TestPackedConnectionsComeBackWhole(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		want := clientConnections{disordered: rng.IntN(2) == 0}
		for _, conn := range []**Connection{&want.previous, &want.current, &want.requested} {
			if rng.IntN(4) > 0 {
				fill(reflect.ValueOf(conn).Elem(), rng)
				(*conn).Session, (*conn).Client, (*conn).Node = 0, "", ""
			}
		}
		if want.current != nil && rng.IntN(2) == 0 {
			*want.current = Connection{Connection: want.current.Connection, Waited: 5, End: tracefmt.NoTime, Last: noActivity}
		}
		var p packer
		p.begin()
		p.client(&want, nil)
		var got clientConnections
		p.open(p.end())
		p.client(&got, new(big.Spares[Connection]))
		if !reflect.DeepEqual(got, want) || p.unread != "" {
			t.Fatalf("got %+v\n%+v\n%+v\nwant %+v\n%+v\n%+v", got.previous, got.current, got.requested, want.previous, want.current, want.requested)
		}
	}
}
