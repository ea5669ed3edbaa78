// Package analyze answers questions about a stream of events. It returns values
// and tables, and prints nothing.
//
// [Summarize] tells what is in a trace and what is wrong with it:
//
//	streams, err := reader.Open(ctx, reader.Options{}, reader.Path("incident.zip"))
//	...
//	events := merge.Streams(merge.Options{}, streams...)
//	defer events.Close()
//	summary, err := analyze.Summarize(events, analyze.Options{})
//	...
//	for _, f := range summary.Diagnosis.Findings { ... }
//
// A [Summary] can be held to a limit, as by [Summary.MinCompleteness], and [Diff]
// compares two. Everywhere, flows are paired on all the evidence; Options.Filter
// only chooses what is reported.
//
// # Observers
//
// Each question is an [Observer], and [Run] feeds any number of them in one pass.
// Make one with its New function or, if it has none, with new.
// Afterwards each has its answer as Go values, and as a [table.Table] for package export.
//
//   - [Overview]: the sources, types and span, and what the trace cannot show.
//   - [Flows]: completeness and latency of MQTT flows, by client, topic or node.
//   - [Deliveries]: what each subscriber got, how late, and why not the rest.
//   - [Messages]: RocketMQ and JCQ sends, and what each consumer group made of them.
//   - [Clients] and [Topics]: who and what is loudest.
//   - [Story]: what happened to one client. [LifeOf] tells that of one message.
//   - [Timeline]: rates, latency and outcomes over time.
//   - [Diagnosis]: ranked findings.
//
// # A question of your own
//
// Range over [EachFlow], [EachCopy] or [EachMessage]; [FlowList], [CopyList] and
// [MessageList] turn these into streamed tables. To share a pass with other
// observers, give Run an [OnFlow] or [OnMessage] function, [Links] for deliveries
// or [Connections], or implement Observer to see every event. [Tally] and
// [Histogram] count as the observers here do.
//
// To have your findings folded and ranked with the others, write a [Check].
package analyze
