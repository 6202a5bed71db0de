<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="3" failures="1" errors="0" time="0.735">
  <testsuite name="undefined" errors="0" failures="1" skipped="1" timestamp="2026-12-30T08:13:20" time="0.45" tests="3">
    <testcase classname=" adds é" name=" adds é" time="0.007">
    </testcase>
    <testcase classname=" fails &lt;b&gt;" name=" fails &lt;b&gt;" time="0.011">
      <failure>Error: expect(received).toEqual(expected) // deep equality

- Expected  - 1
+ Received  + 1

  Object {
-   &quot;a&quot;: 2,
+   &quot;a&quot;: 1,
  }</failure>
    </testcase>
    <testcase classname=" later" name=" later" time="0">
      <skipped/>
    </testcase>
  </testsuite>
</testsuites>
