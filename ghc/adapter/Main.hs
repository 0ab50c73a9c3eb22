-- | GHC, with hooks that send its Cmm to the parent cmmc-ghc process.
module Main (main) where

import Channel (awaitAll, openChannel)
import Control.Monad (unless)
import Hooks (newCmmcHooks)
import Session (runSession)
import System.Exit (exitFailure)

main :: IO ()
main = do
  channel <- openChannel
  hooks <- newCmmcHooks channel
  runSession hooks (awaitAll channel >>= (`unless` exitFailure))
