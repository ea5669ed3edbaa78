package jcq

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/reader/internal/sourcetest"
	"github.com/msgtrace/msgtrace/tracefmt"
)

const info = `{
 "produceInfo":{"address":"p","timeStamp":1.0E3,"costTime":6,"messageSendStatus":"SUCCESS_DELAY","delayTime":2},
 "consumeInfoList":[
  {"consumerGroupId":"billing","messageConsumeStatus":"SUCCESS","successTimes":1,"failedTimes":1,"consumerInfoDetailList":[
   {"consumerIp":"b","timeStamp":9000,"costTime":12,"consumeTimes":2,"consumerStatus":" SUCCESS "},
   {"consumerIp":"a","timeStamp":3000,"costTime":0,"consumeTimes":1,"consumerStatus":"FAILED_WITHOUT_RESULT"}]},
  {"consumerGroupId":"audit","messageConsumeStatus":"UNCONSUMED","consumerInfoDetailList":null}]}`

func read(t *testing.T, text string, opts source.Options) (lines []string, problems []*tracefmt.Problem) {
	if !detect([]byte(text), "") {
		t.Errorf("not detected: %s", text)
	}
	got := sourcetest.Read(t, Format, opts, []byte(text))
	for _, e := range got.Events {
		s := fmt.Sprintf("%s %v %d %s,%s", e.Attrs.MessageID(), e.Type, e.Time/1e6, e.Client, e.Group)
		for a := range e.Attrs.All() {
			if a.Text == "" {
				s += " " + a.Key.String() + "=" + a.Key.Label(a.Num)
			}
		}
		lines = append(lines, s)
	}
	return lines, got.Problems
}

func TestEnvelopes(t *testing.T) {
	want := []string{
		"m SEND 1000 p, status=success cost_ns=6000000 message_kind=delayed delay_ns=2000000000",
		"m CONSUME 3000 a,billing retry=0",
		"m RESULT 3000 a,billing status=timed_out",
		"m CONSUME 9000 b,billing retry=1",
		"m RESULT 9012 b,billing status=success cost_ns=12000000",
		"m VERDICT 9012 ,billing status=success successes=1 failures=1",
		"m VERDICT 1000 ,audit status=unconsumed",
	}
	for wrap, id := range map[string]string{
		`%s`: "m",
		`{"requestId":"r","result":{"messageTraceInfo":%s}}`:                                  "m",
		`{"request_id":"r","error":null,"result":{"messageTraceInfo":%s}}`:                    "m",
		`{"error":{"code":0,"status":"","message":""},"result":{"messageTraceInfo":%s}}`:      "m",
		`[{"messageId":"m","response":{"result":{"messageTraceInfo":%s}}}]`:                   "",
		"[me@host ~]$ jdc jcq describe-message-trace --topic-name t --message-id m\r\n%s\n$ ": "",
	} {
		if got, problems := read(t, fmt.Sprintf(wrap, info), source.Options{MessageID: id}); !slices.Equal(got, want) || problems != nil {
			t.Errorf("%s: got %q and %v", wrap, got, problems)
		}
	}
	if got, _ := read(t, info, source.Options{CostUnit: time.Second}); !strings.HasSuffix(got[4], "21000 b,billing status=success cost_ns=12000000000") {
		t.Errorf("in seconds: got %q", got[4])
	}
}

func TestResponsesStayApart(t *testing.T) {
	got, problems := read(t, info+info+"\n"+info[:40]+"\n"+info, source.Options{})
	if len(got) != 21 || got[0][:6] != "file0 " || got[7][:8] != "file0#2 " || got[14][:8] != "file0#3 " || len(problems) != 1 || problems[0].At != 14 {
		t.Errorf("got %q and %v", got, problems)
	}
}

func TestNothingIsPassedOverSilently(t *testing.T) {
	line := strings.Join(strings.Fields(info), "")
	got, problems := read(t, line+","+line+"\nINFO got "+line+"\n"+strings.Replace(line, "1.0E3", "1741943700", 1), source.Options{})
	if len(got) != 14 || len(problems) != 2 || problems[0].At != 2 || !strings.Contains(problems[1].Error(), "in seconds") {
		t.Errorf("got %d events and %v", len(got), problems)
	}
}

func TestErrorIsNotAnEmptyTrace(t *testing.T) {
	_, problems := read(t, `{"requestId":"r","error":{"code":403,"status":"FORBIDDEN","message":"no access"}}`, source.Options{})
	if len(problems) != 1 || problems[0].Notice || !strings.Contains(problems[0].Error(), `403: "FORBIDDEN no access"`) {
		t.Errorf("an error: got %v", problems)
	}
	for _, result := range []string{`null`, `{"messageTraceInfo":{"produceInfo":{},"consumeInfoList":null}}`} {
		_, problems = read(t, `{"requestId":"r","result":`+result+`}`, source.Options{})
		if len(problems) != 1 || !problems[0].Notice || !strings.Contains(problems[0].Error(), "three days") {
			t.Errorf("no trace: got %v", problems)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(info))
	f.Add([]byte(`[{"messageId":"m","result":{"messageTraceInfo":` + info + `}}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		detect(data, "")
		for _, e := range sourcetest.Read(t, Format, source.Options{}, data).Events {
			if cost, _ := e.Attrs.Num(tracefmt.KeyCost); e.Attrs.MessageID() == "" || cost < 0 {
				t.Fatalf("bad event %+v", e)
			}
		}
	})
}
