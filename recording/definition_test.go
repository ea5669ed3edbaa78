package recording

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/msgtrace/msgtrace/tracefmt"
)

const restJSON = `{
  "name": "line-3_stall", "state": "STOPPED",
  "startAt": "2024-03-05T09:00:00.000Z", "endAt": "2024-03-05T10:30:00+01:00",
  "clientIdFilters": [{"regex": "press-.*"}], "topicFilters": [{"regex": "plant/.*"}],
  "events": ["MQTT_MESSAGE_PUBLISH", "MQTT_MESSAGE_PUBACK"]
}`

func TestParseForms(t *testing.T) {
	start := time.Date(2024, 3, 5, 9, 0, 0, 0, time.UTC)
	want := Definition{
		Name: "line-3_stall", Start: start, End: start.Add(30 * time.Minute), State: tracefmt.Completed,
		Clients: []string{"press-.*"}, Topics: []string{"plant/.*"}, Types: []tracefmt.Type{tracefmt.Publish, tracefmt.Puback},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(restJSON)
	check(t, err)
	own, err := json.Marshal(want)
	check(t, err)
	for name, text := range map[string]string{
		"bare":       restJSON,
		"wrapped":    `{"traceRecording":` + restJSON + "}",
		"listed":     `{"items": [` + restJSON + "]}",
		"BOM, CRLF":  "\uFEFF\r\n" + strings.ReplaceAll(restJSON, "\n", "\r\n") + "\r\n",
		"UTF-16":     utf16,
		"by hand":    strings.NewReplacer("MQTT_MESSAGE_PUBLISH", "publish", "T09:00:00.000Z", " 09:00").Replace(restJSON),
		"marshalled": string(own),
	} {
		got, err := Parse(strings.NewReader(text), nil)
		if err != nil || !reflect.DeepEqual(got, want) || !IsDefinition([]byte(text)) {
			t.Errorf("%s: got %+v, %v; detected %v", name, got, err, IsDefinition([]byte(text)))
		}
	}
	for _, text := range []string{"", `{"time":"x","topic":"clientIdFilters"}`, `{"items":[{"msgId":1}]}`, `["topicFilters"]`} {
		if IsDefinition([]byte(text)) {
			t.Errorf("%s was taken for a definition", text)
		}
	}
}

func TestInvalidDefinitions(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"line-3_stall", "ab", "the name"},
		{"line-3_stall", "../etc", "the name"},
		{"line-3_stall", "a.b.c", "the name"},
		{"10:30:00", "10:00:00", "not after the start"},
		{"2024-03-05T09:00:00.000Z", "soon", "startAt"},
		{`[{"regex": "press-.*"}], "topicFilters": [{"regex": "plant/.*"}]`, "[]", "needs a client id or topic filter"},
		{`"MQTT_MESSAGE_PUBLISH", "MQTT_MESSAGE_PUBACK"`, "", "at least one packet type"},
		{"MQTT_MESSAGE_PUBACK", "PUBBACK", `"PUBBACK"`},
		{"MQTT_MESSAGE_PUBACK", "GAP", "not an MQTT packet type"},
		{"press-.*", "a)|(b", `client id filter "a)|(b"`},
		{"plant/.*", "", "topic filter is empty"},
		{"topicFilters", "topicFilter", `unknown field "topicFilter"`},
		{`{"regex": "plant/.*"}`, `"plant/.*"`, `line 4: topicFilters must be like`},
		{`"events":`, `"events"`, "line 5 is not JSON"},
		{restJSON, `{"items":[` + restJSON + "," + restJSON + "]}", "lists 2 recordings"},
		{restJSON, "", "empty"},
	} {
		d, err := Parse(strings.NewReader(strings.Replace(restJSON, c.old, c.new, 1)), nil)
		if err == nil {
			err = d.Validate()
		}
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.new, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(restJSON)
	f.Add(`{"items":[` + restJSON + "]}")
	f.Fuzz(func(t *testing.T, text string) {
		IsDefinition([]byte(text))
		d, err := Parse(strings.NewReader(text), nil)
		if err != nil {
			return
		}
		var again Definition
		own, err := json.Marshal(d)
		check(t, err)
		if check(t, json.Unmarshal(own, &again)); !reflect.DeepEqual(again, d) {
			t.Errorf("%+v came back as %+v", d, again)
		}
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
