-- Threads, transactions, asynchronous exceptions, sparks and weak pointers, on several capabilities.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import GHC.Conc
import System.Mem
import System.Mem.StableName
import System.Mem.Weak

together :: [IO a] -> IO [a]
together actions = forM actions (\action -> newEmptyMVar >>= \done -> done <$ forkIO (action >>= putMVar done)) >>= mapM takeMVar

fibonacci :: Int -> Integer
fibonacci n
  | n < 2 = toInteger n
  | otherwise = a `par` b `pseq` a + b
  where
    a = fibonacci (n - 1)
    b = fibonacci (n - 2)

main :: IO ()
main = do
  setNumCapabilities 2
  (cell, variable, box) <- (,,) <$> newIORef (0 :: Int) <*> newTVarIO (0 :: Int) <*> newMVar (0 :: Int)
  _ <- together . replicate 8 . replicateM_ 1000 $ do
    atomicModifyIORef' cell (\n -> (n + 1, ()))
    atomically (readTVar variable >>= \n -> writeTVar variable $! n + 2)
    modifyMVar_ box (evaluate . (+ 3))
  (,,) <$> readIORef cell <*> readTVarIO variable <*> readMVar box >>= print
  let shared = fibonacci 22
  together (replicate 4 (evaluate shared)) >>= print
  (started, ended) <- (,) <$> newEmptyMVar <*> newEmptyMVar
  busy <- forkIO $ (putMVar started () >> mapM_ (evaluate . length . show) [1 :: Integer ..]) `catch` putMVar ended
  takeMVar started >> killThread busy
  takeMVar ended >>= \reason -> print (reason :: AsyncException)
  atomically ((readTVar variable >>= \n -> when (n > 0) retry >> pure "first") `orElse` pure "second") >>= putStrLn
  try (newEmptyMVar >>= takeMVar) >>= \outcome -> print (outcome :: Either BlockedIndefinitelyOnMVar ())
  weak <- newIORef 'x' >>= \key -> mkWeakIORef key (pure ())
  before <- makeStableName cell
  performGC
  deRefWeak weak >>= print . null
  makeStableName cell >>= print . (== before)
