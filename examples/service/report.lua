-- For wrk: prints the failures, the requests, their rate, and the p99 in milliseconds.
function done(run, latency)
    local e = run.errors
    local failed = e.connect + e.read + e.write + e.status + e.timeout
    local rate = run.requests / run.duration * 1e6
    print(string.format("result %d %d %f %f", failed, run.requests, rate, latency:percentile(99) / 1e3))
end
