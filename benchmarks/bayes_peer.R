# Usage: Rscript bayes_peer.R TASK NETWORK.bif DATA.csv. Prints the best time in seconds.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
data <- read.csv(arguments[3], colClasses = "character", na.strings = "")
fitted <- read.bif(arguments[2])
for (name in names(data)) data[[name]] <- factor(data[[name]], dimnames(fitted[[name]]$prob)[[1]])
dag <- bn.net(fitted)

work <- switch(task,
  "hill-climb" = function() hc(data, score = "bde", iss = 1, maxp = 4),
  "mmhc" = function() mmhc(data, maximize.args = list(score = "bde", iss = 1)),
  # Its only EM fills in each row's likeliest values, which is cruder than expected counts.
  "em" = function() bn.fit(dag, data, method = "hard-em", fit = "bayes")
)
times <- c()
while (length(times) < 9 && sum(times) < 3) {
  start <- Sys.time()
  invisible(suppressWarnings(work()))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(min(times))
