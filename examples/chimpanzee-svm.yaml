# The published SVM for chimpanzees.
model: svm
sample_rate: 48000
band: 100:2000
svm_features: 50
svm_windows: 6000
rfe: false
