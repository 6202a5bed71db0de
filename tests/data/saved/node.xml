<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="top fails" time="0.001864" classname="test" failure="no">
		<failure type="testCodeFailure" message="no">
[Error [ERR_TEST_FAILURE]: no] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: [Error: no] }
		</failure>
	</testcase>
	<testsuite name="outer" time="0.001339" disabled="0" errors="0" tests="2" failures="1" skipped="0">
		<testcase name="adds" time="0.000276" classname="test"/>
		<testsuite name="inner" time="0.000401" disabled="0" errors="0" tests="1" failures="1" skipped="0">
			<testcase name="deep fails" time="0.000153" classname="test" failure="no">
				<failure type="testCodeFailure" message="no">
[Error [ERR_TEST_FAILURE]: no] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: [Error: no] }
				</failure>
			</testcase>
		</testsuite>
	</testsuite>
	<!-- tests 3 -->
	<!-- suites 2 -->
	<!-- pass 1 -->
	<!-- fail 2 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 204.769007 -->
</testsuites>
