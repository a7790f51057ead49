"""`judgekit review`: reading, triaging and labelling results in the browser."""
