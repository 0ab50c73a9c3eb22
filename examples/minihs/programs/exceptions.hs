-- Exceptions from actions and from pure code, through thunks under evaluation.
import Control.Exception
import Data.IORef
default (Int, Double)

data Refusal = Overdrawn Int | Closed String deriving Show
instance Exception Refusal

withdraw :: IORef Int -> Int -> IO ()
withdraw account amount = do
  balance <- readIORef account
  if amount > balance then throwIO (Overdrawn (amount - balance)) else writeIORef account (balance - amount)

arithmetic :: Int -> IO (Either ArithException Int)
arithmetic = try . evaluate

only (Just x) = x

main = do
  depth <- readLn
  account <- newIORef 100
  mapM_ (\amount -> withdraw account amount `catch` \e -> print (e :: Refusal)) [60, 60, 30]
  readIORef account >>= print

  -- Each thunk that was under evaluation throws again, and the finished ones keep their values.
  let sums = scanl (+) 0 [100 `div` (depth - n) | n <- [0 ..]]
  mapM_ (\index -> arithmetic (sums !! index) >>= print) [2 * depth, 2 * depth, depth + 1, depth]
  arithmetic (minBound `quot` (-1)) >>= print

  -- A handler for another type lets the exception pass.
  handle (\(Closed why) -> putStrLn why) $
    (arithmetic (throw (Closed "closed on Sundays")) >>= print) `finally` putStrLn "cleaning up"
  print (length [undefined, error "never needed"], fst (1, undefined))
  evaluate (error "needed") `catch` \(ErrorCall text) -> putStrLn text
  evaluate (only Nothing) `catch` \(PatternMatchFail _) -> putStrLn "no match"
  let circle = circle + depth
  (evaluate circle >>= print) `catch` \e -> print (e :: NonTermination)
  throwIO (Closed "uncaught, so the exit status is 1")
